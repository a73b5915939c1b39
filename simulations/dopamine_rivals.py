"""Random rewards and free rewards part ANCCR from TD(λ), and backward blocking parts Kalman TD from the rest."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import rival_designs
from simulations.common import check, main
from tdneuron.plot.style import band

lab = td.lab
RULE = lab.rule_in_seconds(0.1, alpha=0.02, horizon=5, trace=2)


def draw(small: bool = False) -> Figure:
    figure, axes = td.plot.new_figure(1, 3, (13.5, 4))
    seeds = range(5 if small else 20)

    def mean_response(ax: Any, name: str, design: Any, event: str, *theory: Any) -> Any:
        """Across schedules. It is also drawn, with its standard error."""
        runs = np.array([lab.predict(design(seed), *theory).around(event) for seed in seeds])
        band(ax, np.arange(runs.shape[1]) + 1, runs, label=name, linewidth=1)
        return runs.mean(axis=0)

    theories: dict[str, Any] = {
        "TD(λ), with a context": (RULE, lab.CSC() + lab.Context()),
        "ANCCR": (lab.ANCCR(),),
    }
    by_td, by_anccr = (
        mean_response(axes[0], name, rival_designs.random_rewards, "reward", *each)
        for name, each in theories.items()
    )
    check(by_td[-50:].mean() < by_td[:3].mean(), "TD's response to random rewards falls")
    check(by_anccr[-50:].mean() > by_anccr[:50].mean() + 0.3, "ANCCR's rises")
    axes[0].set(title="Random rewards", xlabel="reward number", ylabel="response to the reward (model units)")

    quick = lab.rule_in_seconds(0.1, alpha=0.1, horizon=5, trace=2)
    theories = {
        "TD(λ), with a context": (quick, lab.CSC(stimuli=["cue"]) + lab.Context(0.2)),
        "ANCCR": (lab.ANCCR(alpha=0.05, k=0.01),),
        "TD(λ)": (quick, lab.CSC(stimuli=["cue"])),
    }
    degraded = [
        mean_response(
            axes[1], name, lambda seed: rival_designs.contingency_degradation(seed, 300), "cue", *each
        )
        for name, each in theories.items()
    ]
    kept = [each[-30:].mean() / each[120:150].mean() for each in degraded]
    check(
        kept[1] < 0.7 < min(kept[0], kept[2]),
        "free rewards weaken the cue's response under ANCCR, and not under TD",
    )
    axes[1].axvline(150.5, color="0.6", linewidth=0.8)
    axes[1].set(
        title="Contingency degradation",
        xlabel="trial (free rewards from 151)",
        ylabel="response to the cue (model units)",
    )

    blocking = rival_designs.backward_blocking()
    theories = {
        "TD(λ)": (lab.rule_in_seconds(blocking.step, alpha=0.2), lab.CSC(stimuli=["A", "B"])),
        "Rescorla-Wagner": (lab.RescorlaWagner(),),
        "Kalman TD": (lab.KalmanTD(representation=lab.CSC(stimuli=["A", "B"])),),
    }
    probes = np.isin(blocking.steps_of("B"), blocking.steps_of("probe") + 2)
    for (name, theory), color in zip(theories.items(), np.take(td.plot.PALETTE, [2, 4, 3]), strict=True):
        response = lab.predict(blocking, *theory).around("B").values[probes]
        check(
            (response[-1] < 0.7 * response[29]) == (name == "Kalman TD"),
            "only Kalman TD unlearns the absent cue",
        )
        axes[2].plot(np.arange(len(response)) + 1, response, label=name, color=color)
    axes[2].axvline(30.5, color="0.6", linewidth=0.8)
    axes[2].set(
        title="Backward blocking", xlabel="trial (AB+, then A+ from 31)", ylabel="response to B (model units)"
    )
    averaged = f"± s.e. of {len(seeds)} schedules"
    for ax, title in zip(axes, (averaged, averaged, None), strict=True):
        ax.legend(frameon=False, fontsize="small", title=title, title_fontsize="small", alignment="left")
    return figure


if __name__ == "__main__":
    main(draw)
