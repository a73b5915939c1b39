"""A comparison of theories."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from tdneuron.plot.style import PALETTE, new_figure, plain

if TYPE_CHECKING:
    from tdneuron.lab import Comparison


def comparison(compared: "Comparison") -> Figure:
    scores, first = compared.scores, str(compared.scores.columns[0])
    figure, (gains, gaps) = new_figure(1, 2, (10, 1.8 + 0.45 * len(scores.columns)), sharey=True)
    fits, rows = compared.cohorts[first].fits.values(), np.arange(len(scores.columns))
    above = scores.sub([each.no_learning_held_out_r2 for each in fits], axis=0)
    gains.barh(rows, above.mean(), color=PALETTE[5], height=0.6, label="mean" if len(above) > 1 else None)
    if len(above) > 1:
        # Each animal keeps its own height within every bar, so that none hides another.
        heights = rows + np.linspace(-0.2, 0.2, len(above))[:, None]
        gains.scatter(above, heights, s=9, color="0.25", zorder=3, label="one animal")
    history = np.mean([each.history_held_out_r2 - each.no_learning_held_out_r2 for each in fits])
    gains.axvline(history, color=PALETTE[2], linestyle="--", label="history rung")
    gains.set_yticks(
        rows,
        [plain(f"{name:.24}") + "\n(upside down)" * compared.cohorts[name].is_contrary for name in scores],
    )
    gains.set(xlabel="gain in held-out R² over no learning", title="What each theory adds")
    figure.legend(frameon=False, fontsize="small", loc="outside lower left", ncols=3)
    gains.invert_yaxis()

    behind = compared.differences[compared.differences["theory"] == first]
    gaps.errorbar(behind["gain"], rows[1:], xerr=behind["high"] - behind["gain"], fmt="s", color="black")
    gaps.set(
        xlabel="difference in held-out R², with its 95% interval",
        title=plain(f"How far each is behind {first:.24}"),
    )
    for ax in (gains, gaps):
        ax.axvline(0, color="0.6", linewidth=0.8)
        ax.locator_params(axis="x", nbins=5)
    return figure
