"""Simulated people who learn the two-step task by Sarsa(λ), each with parameters of their own."""

import numpy as np
import pandas as pd

import tdneuron as td

RULE = td.SarsaLambda(alpha=0.3, gamma=1, lam=0.5)
TRIALS = 125  # as in Kool, Cushman and Gershman (2016)


def simulated(
    count: int, seed: int, trials: int = TRIALS
) -> tuple[dict[int, list[td.Episode]], pd.DataFrame]:
    """Each subject's episodes, and a row with its true parameters."""
    rng = np.random.default_rng(seed)
    truths = pd.DataFrame(
        {
            "alpha": rng.beta(2, 3, count),
            "lam": rng.beta(2, 2, count),
            "temperature": 1 / rng.gamma(4.8, 0.9, count),
        }
    )
    subjects = {}
    for subject, (alpha, lam, temperature) in enumerate(truths.to_numpy()):
        acted = td.act(
            td.SarsaLambda(alpha=alpha, gamma=1, lam=lam),
            td.tasks.TwoStep(),
            td.Tabular(),
            trials,
            policy=td.Softmax(temperature),
            seed=int(rng.integers(2**31)),
            record="episodes",
        )
        subjects[subject] = td.played(acted)
    return subjects, truths


def as_table(subjects: dict[int, list[td.Episode]]) -> pd.DataFrame:
    """A row for each choice, as a lab would log it."""
    rows = [
        (
            f"s{subject + 1}",
            trial + 1,
            ["start", "red", "blue"][state],
            ["left", "right"][action],
            int(reward),
        )
        for subject, episodes in subjects.items()
        for trial, episode in enumerate(episodes)
        for state, action, reward in zip(episode.states, episode.actions, episode.rewards, strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "trial", "state", "action", "reward"])


if __name__ == "__main__":
    as_table(simulated(10, seed=0)[0]).to_csv("docs/data/choices.csv", index=False)
