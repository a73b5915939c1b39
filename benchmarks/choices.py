"""Fitting Sarsa(λ) to 197 simulated people in the two-step task: how fast, and how well the truth comes back."""

from collections import defaultdict
from typing import Any

import numpy as np

import tdneuron as td
from benchmarks.measure import apart, median_seconds
from benchmarks.rivals import scipy_choices as rival
from models.two_step_subjects import RULE, simulated

SUBJECTS, STARTS = 197, 10
FIT_ALONE: dict[str, Any] = {"folds": 0, "intervals": False, "confirm_on": None}


def ours(seed: int, options: dict[str, Any]) -> tuple[float, np.ndarray]:
    subjects, _ = simulated(SUBJECTS, seed)
    seconds, result = median_seconds(lambda: td.fit_choices(RULE, subjects, starts=STARTS, **options), 3)
    return seconds, result["log_likelihood"].values


def theirs(seed: int, name: str) -> tuple[float, np.ndarray]:
    subjects, rng = simulated(SUBJECTS, seed)[0].values(), np.random.default_rng(seed)
    trials = [
        [(int(e.actions[0]), int(e.states[1]), int(e.actions[1]), float(e.rewards[1])) for e in own]
        for own in subjects
    ]

    def fit() -> np.ndarray:
        return np.array([rival.best(getattr(rival, name), each, STARTS, rng) for each in trials])

    return median_seconds(fit, 1, warm_up=False)


def speed(seed: int) -> dict[str, Any]:
    seconds, found = apart("choices.ours", seed, FIT_ALONE)[0]
    (usual, first), (least, second) = (
        apart("choices.theirs", seed, name)[0] for name in ("textbook", "unrolled")
    )
    behind = np.maximum(first, second) - found
    others = {
        "with intervals and held-out scores": {"confirm_on": None},
        "with those and the neuron, as by default": {},
        "with all those, pooled": {"pooling": "partial"},
    }
    return {
        "speedup": usual / seconds,
        "seconds": seconds,
        "rival_seconds": usual,
        "speedup over the unrolled likelihood": least / seconds,
        "its seconds": least,
        **{f"seconds {name}": apart("choices.ours", seed, each)[0][0] for name, each in others.items()},
        "most by which our log likelihood is worse": float(behind.max()),
        "most by which it is better": float(-behind.min()),
        "agree": bool(behind.max() < 0.05),
    }


def recovery(cohorts: int, count: int, seed: int) -> dict[str, Any]:
    """Means over the cohorts."""
    figures = defaultdict(list)
    for each in np.random.default_rng(seed).integers(2**31, size=cohorts).tolist():
        subjects, truths = simulated(count, each)
        for pooling in ("none", "partial"):
            fit = td.subject_table(td.fit_choices(RULE, subjects, pooling=pooling, confirm_on=None))
            for name, truth in truths.items():
                figures[f"{pooling}: RMS error of {name}"].append(np.sqrt(np.mean((fit[name] - truth) ** 2)))
                figures[f"{pooling}: correlation of {name} with the truth"].append(fit[name].corr(truth))
                holds = truth.between(fit[f"{name}_low"], fit[f"{name}_high"])
                figures[f"{pooling}: share of intervals that hold {name}"].append(holds.mean())
            gain = fit["held_out_log_likelihood"] - fit["chance_log_likelihood"]
            figures[f"{pooling}: held-out log likelihood above chance"].append(gain.mean())
    return {name: float(np.mean(each)) for name, each in sorted(figures.items())}
