"""At its best α, TD(λ) with replacing traces suffers less from a large λ than it does with accumulating ones."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations import walk19
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    at_lambda_1 = []
    for trace in ("accumulating", "replacing"):
        lams = sorted({*walk19.LAMS, 0.2, 0.6, 0.7})
        scores = walk19.score(td.TDLambda(alpha=walk19.ALPHAS, gamma=1, lam=lams, trace=trace), small)
        best = scores.isel(alpha=scores.mean("run", skipna=False).argmin("alpha"))
        td.plot.curves(best, "lam", ax, label=trace)
        at_lambda_1.append(best.sel(lam=1).mean())
    check(at_lambda_1[1] < at_lambda_1[0], "at λ = 1, replacing traces do better")
    ax.set_title("The 19-state walk, at the best α for each λ")
    return figure


if __name__ == "__main__":
    main(draw)
