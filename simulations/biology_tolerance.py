"""On a rewarded chain, training closes most of the gap that slow dopamine, a short rest or uneven traces open.
Decay, noise, bounds and lesions leave a gap that lasts. A pure delay of half a dwell is harmless, but from one
dwell on the neuron does not converge to the table: each error then strengthens the very state whose value made it.

In the first trial only the reward makes an error, so the weights have closed forms. With k = -ln(γλ)/T, a delay d
scales them by exp(-kd), and clearance with a time constant τ by 1/(1 + kτ). The form for noise, σ√t, leaves out
what the neuron learns from the noise itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from brian2 import second
from matplotlib.figure import Figure

import tdneuron as td
from models.imperfect_biology import DWELL, N_STATES, RULE, gap, run, trace_scales
from simulations.common import check, main

ALPHA, GAMMA, LAM = (RULE.parameters()[name] for name in ("alpha", "gamma", "lam"))
RHO, AGE = GAMMA * LAM, np.arange(N_STATES)[::-1]
K, TABLE = -np.log(RHO) / DWELL, ALPHA * RHO**AGE
CLEARANCE = 0.3  # seconds, in the panel for the rest
CLOSES, LASTS, BY_DELAY = "The gap closes", "The gap lasts", "It fails from 0.1 s (one dwell) on"


class Panel(NamedTuple):
    label: str
    values: Any  # from mild to severe
    options: Callable[[Any], dict[str, Any]]
    first_weights: Callable[[Any], Any]
    outcome: str


def cut_short(rest: float) -> Any:
    """The dopamine that outlasts the rest finds the traces cleared."""
    left = -np.expm1(-DWELL / CLEARANCE) * np.exp(-(rest - DWELL) / CLEARANCE - K * rest)
    return TABLE * (1 / (1 + K * CLEARANCE) - left * K / (1 - RHO) / (K + 1 / CLEARANCE))


def uneven(spread: float) -> Any:
    scale = trace_scales(spread)
    return ALPHA * RHO ** (AGE / scale) * scale * (1 - RHO ** (1 / scale)) / (1 - RHO)


PANELS = [
    Panel(
        "dopamine delay (s)",
        np.arange(1, 11) * DWELL / 2,
        lambda d: {"dopamine_delay": d * second},
        lambda d: TABLE * np.exp(-K * d),
        BY_DELAY,
    ),
    Panel(
        "dopamine clearance τ (s)",
        np.linspace(0.05, 0.5, 7),
        lambda tau: {"dopamine_tau": tau * second},
        lambda tau: TABLE / (1 + K * tau),
        CLOSES,
    ),
    Panel(
        f"rest (s), with τ = {CLEARANCE} s",
        np.arange(7, 0, -1) * DWELL,
        lambda rest: {"dopamine_tau": CLEARANCE * second, "rest": rest * second},
        cut_short,
        CLOSES,
    ),
    Panel(
        "spread of traces' τ (factor)",
        np.linspace(1.2, 3, 7),
        lambda spread: {"trace_scale": trace_scales(spread)},
        uneven,
        CLOSES,
    ),
    Panel(
        "weight decay (1/s)",
        np.linspace(0.05, 0.5, 7),
        lambda rate: {"weight_tau": second / rate},
        lambda rate: TABLE * K / (1 - RHO) * (np.exp(-rate * DWELL) - RHO) / (K - rate),
        LASTS,
    ),
    Panel(
        "weight noise (SD after 1 s)",
        np.linspace(0.02, 0.2, 7),
        lambda sd: {"weight_noise": sd, "n_runs": 40},
        lambda sd: TABLE + sd * np.sqrt((N_STATES + 1) * DWELL),
        LASTS,
    ),
    Panel(
        "upper bound on weights",
        np.linspace(0.9, 0.06, 7),
        lambda bound: {"weight_max": bound},
        lambda bound: TABLE.clip(max=bound),
        LASTS,
    ),
    Panel(
        "synapses lost, from the first state on",
        np.arange(1, N_STATES),
        lambda n: {"lesion": range(n), "lesion_time": 0 * second},
        lambda n: TABLE * (np.arange(N_STATES) >= n),
        LASTS,
    ),
]


def draw(small: bool = False) -> Figure:
    n_trials = 60 if small else 100
    figure, axes = td.plot.new_figure(2, 4, size=(13, 6.5), sharey=True)
    for ax, panel in zip(axes.ravel(), PANELS, strict=True):
        values = panel.values[[len(panel.values) // 2]] if small else panel.values
        gaps = np.array([run(n_trials, **panel.options(each)) for each in values])
        first, halfway, last = gaps[:, [0, n_trials // 2, -1]].T
        is_discrete = panel.values.dtype.kind == "i"
        curve = panel.values if is_discrete else np.linspace(panel.values[0], panel.values[-1], 200)
        expected, line = (
            np.array([gap(panel.first_weights(each)[None], TABLE[None]) for each in xs])
            for xs in (values, curve)
        )
        tolerance = 0.2 * expected if "noise" in panel.label else 1e-3
        check(
            (abs(first - expected) <= tolerance).all(), f"{panel.label}: the first trial has its closed form"
        )
        closes = (last < first / 4) & (last < halfway)
        holds = {
            CLOSES: closes,
            LASTS: (last > 0.01) & (last > 0.8 * halfway),
            BY_DELAY: np.where(values < DWELL, closes, last > 0.1),
        }
        check(holds[panel.outcome].all(), f"{panel.label}: {panel.outcome}")
        ax.plot(values, first, "o", label="after the first trial")
        ax.plot(values, last, "s", mfc="none", mew=1.5, markersize=7, label=f"after {n_trials} trials")
        ax.plot(curve, line, "k:", label="closed form, first trial")
        ax.set(xlabel=panel.label, title=panel.outcome, **({"xticks": curve} if is_discrete else {}))
    for ax in axes[:, 0]:
        ax.set_ylabel("gap to the table\n(share of its RMS weight)")
    axes[0, 0].set_yscale("symlog", linthresh=0.01, linscale=0.5)
    axes[0, 0].set_ylim(-0.002, 100)
    axes[0, 1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
