"""Dopamine cells burst at an unexpected reward, burst at the cue after learning, and pause at an omission."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main, mark_events


def draw(small: bool = False) -> Figure:
    def trial(reward: float) -> td.Episode:
        """Nothing, then a cue that lasts two dwells, then the outcome."""
        return td.Episode(features=[[0, 0], [1, 0], [0, 1]], rewards=[0, 0, reward])

    neuron = td.SpikingNeuron()
    learned = td.simulate(td.TDLambda(alpha=0.4, gamma=1, lam=0.9), [trial(1)] * 9, neuron).weights.values
    cases = {"Before learning": (1, 0 * learned), "After learning": (1, learned), "Omission": (0, learned)}
    figure, axes = td.plot.new_figure(2, 3, size=(12, 5.5), sharex=True, sharey="row", height_ratios=[2, 1])
    responses = []
    for (raster, mean), (title, (reward, weights)) in zip(axes.T, cases.items(), strict=True):
        probe = td.TDLambda(alpha=0, gamma=1, lam=0.7)
        spikes = td.simulate(probe, trial(reward), neuron, weights, "dopamine_spikes").dopamine_spikes
        rate = spikes.mean("cell") / spikes.time[1].item()
        responses.append([rate.sel(time=slice(at + 0.02, at + 0.14)).mean().item() for at in (0.6, 1.8)])
        step, cell = np.nonzero(spikes.values[:, :80])
        raster.plot(spikes.time[step], cell, "|", color="black", markersize=2.5)
        binned = rate.coarsen(time=10).mean()
        mean.bar(binned.time, binned, 0.02)
        raster.set_title(title)
        events = {"cue": 0.6, "reward" if reward else "no reward": 1.8}
        mark_events(raster, events)
        mark_events(mean, events, named=False)
        mean.set_xlabel("time (s)")
    axes[0, 0].set_ylabel("dopamine cell")
    axes[1, 0].set_ylabel("mean rate (Hz)")
    check(
        np.allclose(np.log2(np.clip(responses, 3, 12) / 6), [[0, 1], [1, 0], [1, -1]], atol=0.3),
        "burst, burst, pause",
    )
    return figure


if __name__ == "__main__":
    main(draw)
