"""Each unit's response to a cue is exp(-delay/τ), so the delay can be read from the population."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import masset2025
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, (units, decoded) = td.plot.new_figure(1, 2, size=(11, 4))
    horizons, candidates = np.geomspace(0.5, 20, 100), np.arange(52) * masset2025.STEP
    for cue, responses in masset2025.run().items():
        delay, expected = masset2025.DELAYS[cue], masset2025.decode(responses, candidates)
        check(abs(candidates[expected.argmax()] - delay) < 0.01, "the population encodes the delay")
        units.semilogx(horizons, np.exp(-delay / horizons), "k:", linewidth=1)
        units.semilogx(masset2025.HORIZONS, responses, "o")
        decoded.plot(candidates, expected, label=f"{delay} s")
    units.set(
        xlabel="the unit's horizon τ (s)",
        ylabel="δ at the cue (reward units)",
        title="Eight units (dots), and exp(−delay/τ) (dotted)",
    )
    units.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20], ticks)
    decoded.set(
        xlabel="time from the cue (s)",
        ylabel="expected reward (reward units)",
        title="Decoded from the eight units",
    )
    figure.legend(title="true delay", frameon=False, loc="outside right center")
    return figure


if __name__ == "__main__":
    main(draw)
