"""Over random rewards, recorded responses do not shrink. TD's do if it has a context feature, and grow if not."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import jeong2022
from simulations.common import DATA, check, main


def draw(small: bool = False) -> Figure:
    experiment = td.lab.Experiment(DATA / "events.csv", reward="reward")
    recording = td.lab.read_recording(DATA / "photometry.csv")
    lags = recording.time - experiment.named("reward")["time"].to_numpy()[:, None]
    responses = {
        "One mouse (Jeong et al. 2022)": [recording.signal[(lag >= 0) & (lag < 1.5)].mean() for lag in lags]
    }
    responses["TD: microstimuli and context"] = jeong2022.run(
        td.lab.Microstimuli() + td.lab.Context()
    ).td_error
    responses["TD: microstimuli"] = jeong2022.run(td.lab.Microstimuli()).td_error

    figure, axes = td.plot.new_figure(1, 3, size=(12, 3.8))
    trends = []
    for ax, (title, values) in zip(axes, responses.items(), strict=True):
        number = np.arange(len(values)) + 1
        trends.append(np.corrcoef(number, values)[0, 1])
        ax.plot(number, values, ".")
        ax.plot(number, np.polyval(np.polyfit(number, values, 1), number))
        ax.set(
            xlabel="reward number",
            ylabel="TD error δ (reward units)",
            title=f"{title}\nr = {trends[-1]:+.2f}",
        )
    axes[0].set_ylabel("mean ΔF/F in the 1.5 s after a reward")
    check(trends[1] < -0.2 and trends[0] > 0 and trends[2] > 0, "only TD with a context shrinks")
    return figure


if __name__ == "__main__":
    main(draw)
