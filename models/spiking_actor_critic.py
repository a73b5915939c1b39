"""A spiking actor and critic that learn a gridworld from one dopamine signal.

Place cells drive the critic, whose rate is the value, and four actor cells, of which the most active picks the move.
Dopamine cells fire with the reward and the value's rate of change. Both sets of synapses learn from them.

Each state lasts three beats. In the first two, the actors compete and dopamine answers the last move. In the
third, place cells' spikes leave traces: on the critic, and on the actor that won.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import brian2 as b2
import numpy as np
from brian2 import Hz, ms

import tdneuron as td

BEAT, DT, POOL, N_CRITICS, PLACE_RATE = 120 * ms, 4 * ms, 4, 10, 100 * Hz
CONSTANTS = {
    "tau": 16 * ms,
    "horizon": 4000 * ms,
    "place_rate": PLACE_RATE,
    "mark": 1 / (PLACE_RATE * BEAT),  # a beat's spikes raise a trace by 1
    "share": 1 / (POOL * PLACE_RATE),  # of the pool's drive, for one spike
    "n_critics": N_CRITICS,
}
# Cells integrate and fire without a leak. A critic fires at 80 Hz, plus 40 Hz for each unit of value.
FIRING = {"threshold": "v > 1", "reset": "v -= 1", "method": "euler"}
PATHWAYS = """
dfast/dt = (-2 - fast)/tau : 1
dslow/dt = (fast - slow)/tau : 1
dtaste/dt = -taste/(2*tau) : 1
delta = (fast - slow)/tau - slow/horizon + taste/(2*tau) : Hz
"""
ACTOR = "ddrive/dt = -drive/tau : 1\nvotes : 1\nchosen : 1"


class Outcome(NamedTuple):
    steps: list[int]  # in each episode
    values: Any  # of each state
    preferences: Any  # (state, action)


def run(world: Any, n_episodes: int = 40, seed: int = 0) -> Outcome:
    """`world` is a `Gridworld` with one start, whose goal pays 1."""
    b2.seed(seed)
    rng, clock = np.random.default_rng(seed), b2.Clock(DT)
    place = "dv/dt = place_rate*here : 1\nhere : 1\nmarking : 1 (shared)"
    places = b2.NeuronGroup(world.n_states * POOL, place, clock=clock, **FIRING)
    critic = b2.NeuronGroup(N_CRITICS, "dv/dt = 80*Hz : 1", clock=clock, **FIRING)
    actors = b2.NeuronGroup(
        4, ACTOR, threshold="rand() < 30*Hz*exp(drive)*dt", reset="votes += 1", method="euler", clock=clock
    )
    pathways = b2.NeuronGroup(1, PATHWAYS, method="euler", clock=clock)
    # They go first, to read the pathways with the last step's spikes still in them.
    dopamine = b2.NeuronGroup(
        100, "dv/dt = 6*Hz + error : 1\nerror : Hz (linked)", clock=clock, order=-1, **FIRING
    )
    dopamine.error = b2.linked_var(pathways, "delta")
    for group, period in ((places, POOL), (critic, N_CRITICS), (dopamine, 100)):
        group.v = np.arange(len(group)) % period / period

    def plastic(target: Any, learning_rate: float, on_pre: str) -> Any:
        pool = td.DopaminePool(dopamine, baseline=6 * Hz, tau=CONSTANTS["tau"])
        options = {"modulator": pool, "learning_rate": learning_rate, "tau_z": 600 * ms, "eligibility": None}
        return td.ThreeFactorSynapses(places, target, on_pre=on_pre, **options)

    valuing = plastic(critic, 0.3, "v_post += 40*Hz*share*w; z += mark*marking_pre")
    choosing = plastic(actors, 2.0, "drive_post += share*w/tau; z += mark*marking_pre*chosen_post")
    projection = b2.Synapses(critic, pathways, on_pre="fast_post += 1/(40*Hz*n_critics*tau)", clock=clock)
    for synapses in (valuing, choosing, projection):
        synapses.connect()
    steps: list[int] = []

    def beats() -> Iterator[None]:
        """The world. Each `yield` lets the network run for a beat."""
        cells, pool_of = world.cells, np.arange(len(places)) // POOL
        for _ in range(n_episodes):
            at = tuple(np.argwhere(cells == "S")[0])
            steps.append(0)
            while cells[at] != "G":
                places.here_ = pool_of == np.ravel_multi_index(at, cells.shape)
                places.marking_ = 0
                actors.votes_ = 0
                yield from (None, None)
                action = np.argmax(actors.votes_[:] + rng.random(4))
                places.marking_, actors.chosen_ = 1, np.arange(4) == action
                yield
                ahead = tuple(np.clip(np.add(at, world.MOVES[action]), 0, np.subtract(cells.shape, 1)))
                at, steps[-1] = (at if cells[ahead] == "#" else ahead), steps[-1] + 1
            places.here_, pathways.taste_ = 0, 1
            yield from (None, None, None)
            valuing.z, choosing.z = 0, 0
        network.stop()

    turns = beats()
    world_step = b2.NetworkOperation(lambda: next(turns, None), dt=BEAT)
    network = b2.Network(
        places, critic, actors, pathways, dopamine, valuing, choosing, projection, world_step
    )
    network.run(1e6 * b2.second, namespace=CONSTANTS)
    by_state = [
        synapses.w[:].reshape(world.n_states, POOL, -1).mean(axis=1) for synapses in (valuing, choosing)
    ]
    return Outcome(steps, by_state[0].mean(axis=1), by_state[1])
