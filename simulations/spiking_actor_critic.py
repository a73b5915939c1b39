"""A spiking actor and critic, taught by the same dopamine cells, find the shortest way to the goal."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import spiking_actor_critic
from simulations.common import brian_device, check, main, show_map


def draw(small: bool = False) -> Figure:
    world, shortest = (
        (td.tasks.Gridworld("S.\n.G"), 2) if small else (td.tasks.Gridworld("S...\n.##.\n....\n.#.G"), 6)
    )
    with brian_device(standalone=False):
        outcomes = [
            spiking_actor_critic.run(world, 10 if small else 20, seed) for seed in range(1 if small else 5)
        ]
    steps = np.array([outcome.steps for outcome in outcomes])
    check(np.median(steps[:, -3:]) == shortest, "it ends up on a shortest path")

    figure, (learning, policy) = td.plot.new_figure(1, 2, size=(10, 4))
    learning.semilogy(np.arange(steps.shape[1]) + 1, steps.T, color=td.plot.PALETTE[0], alpha=0.6)
    learning.axhline(shortest, color="black", linestyle=":")
    learning.set(
        xlabel="episode",
        ylabel="steps to the goal",
        title="Five seeds, and the shortest path (dotted)",
        xticks=range(0, 21, 5),
    )
    _, values, preferences = outcomes[0]
    image = policy.imshow(values.reshape(world.shape), cmap="Blues", vmin=0, vmax=1.5)
    figure.colorbar(
        image, label="the critic's value (reward units)", boundaries=np.linspace(0, 1, 51), ticks=[0, 0.5, 1]
    )
    learned = np.flatnonzero(np.ptp(preferences, axis=1) > 0.5)
    (row, column) = np.unravel_index(learned, world.shape)
    (down, right) = np.array(world.MOVES)[preferences[learned].argmax(axis=1)].T
    show_map(policy, world).quiver(column, row, right, down, angles="xy", scale_units="xy", scale=2.2)
    policy.set_title("One seed's values and favoured moves")
    return figure


if __name__ == "__main__":
    main(draw)
