"""`compare_theories`: several theories on the same recordings, folds and rungs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import cohort, wording
from tdneuron.lab.fitting.group import CohortFit, mean_across
from tdneuron.lab.fitting.observed import spread_of
from tdneuron.lab.fitting.result import Fit
from tdneuron.lab.fitting.space import settable
from tdneuron.lab.fitting.study import Animal, Procedure
from tdneuron.lab.representations import Representation
from tdneuron.lab.rivals.named import theories_of
from tdneuron.running.executor import Executor

LONE = "animal"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare_theories`. Print it for a summary. `cohorts` has a `CohortFit` for each theory's name."""

    cohorts: dict[str, CohortFit]

    def __repr__(self) -> str:
        return wording.of_comparison(self)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Held-out R², with a row for each animal and a column for each theory, the best first.

        Theories that fit only with their signal upside down (`CohortFit.is_contrary`) come last.
        """
        table = pd.DataFrame(
            {
                name: {key: fit.held_out_r2 for key, fit in each.fits.items()}
                for name, each in self.cohorts.items()
            }
        )
        return table[sorted(table, key=lambda name: (self.cohorts[name].is_contrary, -table[name].mean()))]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each pair of theories, the `gain` in held-out R² of `theory` over `other`, and its 95% interval.

        The interval is across animals or, if there is only one, across stretches of its recording.
        """
        rows = []
        for theory, other in combinations(self.scores, 2):
            gains = self.scores[theory] - self.scores[other]
            if len(gains) == 1:
                gains = _by_stretch(*(self.cohorts[name].fits[gains.index[0]] for name in (theory, other)))
            mean, _, reach = mean_across(gains)
            rows.append((theory, other, mean, mean - reach, mean + reach))
        return pd.DataFrame(rows, columns=["theory", "other", "gain", "low", "high"])

    @property
    def contenders(self) -> list[str]:
        """The best theory, and those that it does not reliably beat. Any that fit upside down are left out."""
        first = str(self.scores.columns[0])
        own = self.differences[self.differences["theory"] == first]
        close = own["other"][~(own["low"] > 0)]
        return [name for name in (first, *close) if not self.cohorts[name].is_contrary]

    @property
    def learning_helps(self) -> dict[str, bool]:
        """Whether each theory beats the model with no learning: across animals, or else in the only one."""
        return {name: each.verdicts.learning_helps for name, each in self.cohorts.items()}

    @property
    def winner(self) -> str | None:
        """The name of the only contender, if there is just one and it beats the model with no learning. Otherwise
        None.
        """
        left = self.contenders
        return left[0] if len(left) == 1 and self.learning_helps[left[0]] else None

    @property
    def animals(self) -> pd.DataFrame:
        """A row for each `theory` and animal, with its scores, verdicts and estimates."""
        return pd.concat(
            [each.animals.assign(theory=name) for name, each in self.cohorts.items()], ignore_index=True
        )

    @property
    def events(self) -> pd.DataFrame:
        """A row for each `theory`, animal and event, with δ and the recorded response."""
        return pd.concat(
            [each.events.assign(theory=name) for name, each in self.cohorts.items()], ignore_index=True
        )

    def summary(self) -> dict[str, Any]:
        """The scores, verdicts and estimates as a dict of plain values."""
        return {
            "winner": self.winner,
            "contenders": self.contenders,
            "differences": self.differences.to_dict("records"),
            "theories": {name: each.summary() for name, each in self.cohorts.items()},
        }


def compare_theories(
    animals: Mapping[str, Animal] | Animal,
    theories: Any = None,
    representations: Mapping[str, Representation] | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Fit several theories to the same recordings, and compare their held-out predictions. Returns a `Comparison`.

    `animals` is a cohort, as for `fit_cohort`, or one `Animal`. `theories` is a list or a dict of rules, `Theory`
    objects and the names of stock theories. The default is all the stock ones: "td", "anccr", "rescorla-wagner",
    "pearce-hall", "average-reward" and "kalman".

    `representations`, `fixed` and `bounds` apply to each theory that would search for them. A parameter's name such
    as "anccr.beta" applies to that theory alone. The other arguments are those of `fit_cohort`.
    """
    animals = cohort.checked({LONE: animals} if isinstance(animals, Animal) else animals, options)
    experiment = next(iter(animals.values())).experiment
    procedures = procedures_for(theories, experiment, representations=representations, **options)
    executor = Executor(workers, client, checkpoint, progress, "fit")
    return Comparison(cohort.fit_each(animals, procedures, executor))


def procedures_for(theories: Any, experiment: Experiment, **options: Any) -> dict[str, Procedure]:
    """Each theory takes the options that apply to it. One that applies to none is an error."""
    if "theory" in options:
        raise InputError("Give the theories as a list in theories, and leave theory out.")
    shared, chosen = Procedure(**options), theories_of(theories, experiment.step)
    plain = {
        name: replace(shared, theory=each, representations=None).theory_for(experiment)
        for name, each in chosen.items()
    }
    if shared.representations and not any(each.takes_representations for each in plain.values()):
        raise InputError(f"None of these theories has a use for {next(iter(shared.representations))!r}.")

    def by_theory(given: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
        own: dict[str, dict[str, Any]] = {name: {} for name in plain}
        for key, value in (given or {}).items():
            owner, _, name = str(key).rpartition(".")
            having = [
                each for each in plain if owner in ("", each) and name in settable(plain[each], experiment)
            ]
            if not having:
                raise InputError(f"None of these theories has a use for {key!r}.")
            parameter = settable(plain[having[0]], experiment)[name][0]
            for each in [each for each in having if parameter not in plain[each].held] or having:
                own[each][name] = value if owner else own[each].get(name, value)
        return own

    fixed, bounds = by_theory(shared.fixed), by_theory(shared.bounds)
    return {
        name: replace(
            shared,
            theory=theory,
            representations=shared.representations if plain[name].takes_representations else None,
            fixed=fixed[name],
            bounds=bounds[name],
        )
        for name, theory in chosen.items()
    }


def _by_stretch(first: Fit, second: Fit) -> Any:
    """Numbers whose mean is the difference in R²."""
    traces = first.traces
    gains = (traces["recorded"] - second.traces["held_out"]) ** 2 - (
        traces["recorded"] - traces["held_out"]
    ) ** 2
    by_stretch = gains.groupby(traces["stretch"]).sum()
    return by_stretch * len(by_stretch) / spread_of(traces["recorded"].to_numpy(), traces["day"].to_numpy())
