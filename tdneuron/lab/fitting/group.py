"""A cohort's fits, and what they show together. Each animal counts once, however long it was recorded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tdneuron.lab.fitting import wording
from tdneuron.lab.fitting.observed import CHANCE
from tdneuron.lab.fitting.profiles import Estimate, with_seconds
from tdneuron.lab.fitting.result import Fit
from tdneuron.ranges import Range

MOST_AT_THE_EDGE = 0.25  # of the animals, for a group's estimate to count as determined


class PairedTest(NamedTuple):
    """The model's mean `gain` in held-out R² over a rung, its 95% interval, and a two-sided t-test across animals."""

    gain: float
    low: float
    high: float
    p: float
    higher: int  # animals


@dataclass(frozen=True, eq=False, repr=False)
class CohortFit:
    """The result of `fit_cohort`. Print it for a summary. `fits` has a `Fit` for each animal's name."""

    fits: dict[str, Fit]

    def __repr__(self) -> str:
        return wording.of_cohort(self)

    @cached_property
    def tests(self) -> dict[str, PairedTest]:
        """Paired t-tests across animals of the theory's held-out R², against the "no learning" and "history" models.

        Each has the mean `gain`, its 95% interval from `low` to `high`, a two-sided `p`, and the number of animals
        in which the theory scores `higher`. With one animal, the interval and p are NaN.
        """
        tests = {}
        for rung in ("no learning", "history"):
            gains = np.array([fit.held_out_r2 - fit.ladder[rung] for fit in self.fits.values()])
            mean, error, reach = mean_across(gains)
            p = 2 * special.stdtr(len(gains) - 1, -abs(mean) / error) if error else np.nan
            tests[rung] = PairedTest(mean, mean - reach, mean + reach, float(p), int(np.sum(gains > 0)))
        return tests

    @property
    def is_contrary(self) -> bool:
        """Whether the recordings run against the theory.

        That is so if at least half of the animals are fitted with its signal upside down, and beat the model with no
        learning that way, either each alone or in the test across all animals.
        """
        beats = self.tests["no learning"].low > 0
        against = [fit.is_contrary or (beats and fit.is_upside_down) for fit in self.fits.values()]
        return bool(np.mean(against) >= 0.5)

    @property
    def learning_helps(self) -> bool:
        """Whether the theory reliably beats the model with no learning across animals, and is not contrary."""
        return self.tests["no learning"].low > 0 and not self.is_contrary

    @property
    def beats_history(self) -> bool:
        """Whether it also reliably beats a plain description by the last interval and outcome."""
        return self.learning_helps and self.tests["history"].low > 0

    @property
    def verdicts(self) -> "CohortFit | Fit":
        """The object whose `learning_helps` and `beats_history` apply: this cohort, or the `Fit` of its only animal."""
        return self if len(self.fits) > 1 else next(iter(self.fits.values()))

    @cached_property
    def representation(self) -> str:
        """The name of the representation with the best mean held-out R². Parameters are averaged under it alone."""
        return str(
            pd.DataFrame([fit.held_out_r2_of for fit in self.fits.values()]).dropna(axis=1).mean().idxmax()
        )

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each animal's best parameters under the group's representation."""
        return pd.DataFrame(
            [fit.values_of[self.representation] for fit in self.fits.values()], list(self.fits)
        )

    @property
    def learners(self) -> list[str]:
        """The animals in which learning helps. Only their parameters are averaged, since the others' are noise."""
        return [name for name, fit in self.fits.items() if fit.learning_helps]

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """For each free parameter, a range that covers those searched in all the animals."""
        each = [fit.ranges for fit in self.fits.values()]
        return {
            name: first.moved_to(min(own[name].low for own in each), max(own[name].high for own in each))
            for name, first in each[0].items()
        }

    @cached_property
    def parameters(self) -> dict[str, Estimate]:
        """Each parameter's mean across `learners`, with a 95% interval from Student's t.

        The mean is taken on the scale of the search, so for α it is geometric.
        """
        estimates, is_known = {}, self.learning_helps and len(self.learners) > 1
        for name, allowed in self.ranges.items():
            values = self.values[name][self.learners or slice(None)].to_numpy()
            mean, _, reach = mean_across(allowed.position(values))
            low, high = (mean - reach, mean + reach) if is_known else (0.0, 1.0)
            ends = allowed.value(low), allowed.value(high)
            is_inside = np.isin(values, [allowed.low, allowed.high]).mean() <= MOST_AT_THE_EDGE
            estimates[name] = Estimate(
                allowed.value(mean), *ends, bool(is_inside and allowed.determines(*ends))
            )
        first = next(iter(self.fits.values()))
        return (
            with_seconds(estimates, first.fixed, first.prediction.experiment.step)
            if first.rule
            else estimates
        )

    @cached_property
    def animals(self) -> pd.DataFrame:
        """A row for each animal, with its scores, verdicts and estimates."""
        rows = [
            {"subject": name}
            | {key: value for key, value in fit.summary().items() if isinstance(value, str | float | bool)}
            | {
                key if part == "value" else f"{key}_{part}": value
                for key, estimate in fit.parameters.items()
                for part, value in estimate._asdict().items()
            }
            for name, fit in self.fits.items()
        ]
        return pd.DataFrame(rows)

    @property
    def events(self) -> pd.DataFrame:
        """Every animal's events, with δ, the value and the response."""
        tables = {name: fit.events for name, fit in self.fits.items()}
        return pd.concat(tables, names=["subject"]).reset_index("subject").reset_index(drop=True)

    def summary(self) -> dict[str, Any]:
        """The scores, verdicts and estimates as a dict of plain values."""
        return {
            "mean_held_out_r2": pd.DataFrame([fit.ladder for fit in self.fits.values()]).mean().to_dict(),
            "learning_helps": self.learning_helps,
            "beats_history": self.beats_history,
            "tests": {rung: test._asdict() for rung, test in self.tests.items()},
            "representation": self.representation,
            "parameters": {name: estimate._asdict() for name, estimate in self.parameters.items()},
            "animals": {name: fit.summary() for name, fit in self.fits.items()},
        }


def mean_across(values: Any) -> tuple[float, float, float]:
    """The mean, its standard error, and half the width of its 95% interval."""
    if len(values) < 2:
        return float(np.mean(values)), np.nan, np.nan
    error = float(np.std(values, ddof=1) / np.sqrt(len(values)))
    return float(np.mean(values)), error, error * float(special.stdtrit(len(values) - 1, 1 - CHANCE / 2))
