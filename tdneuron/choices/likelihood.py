"""The log likelihood of subjects' choices at points of the parameters, worked out on the table."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tdneuron.checks import Floats, Integers
from tdneuron.choices.parameters import Parameters, reward_scale
from tdneuron.choices.subjects import Subjects
from tdneuron.errors import InputError
from tdneuron.rules.policies import Softmax
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tabular.lanes import WIDTH
from tdneuron.tabular.likelihood import Scorer

# The weight of an action that a state does not offer: as a preference, or in units of the largest reward.
NEVER = -1000.0
ROWS_FOR_A_THREAD = 200_000  # fewer take less time than handing them over


def with_target(rule: TraceRule) -> TraceRule:
    """A rule that is given no target policy learns about the subject's own."""
    needs_target = rule.formulas.target and getattr(rule, "target", None) is None
    return replace(rule, target=Softmax()) if needs_target else rule  # type: ignore[call-arg]


class Likelihood:
    """Call it with subjects' numbers and a point for each. It gives their log likelihoods, shaped (pair, fold)."""

    def __init__(
        self, subjects: Subjects, parameters: Parameters, initial_weights: Floats, workers: int
    ) -> None:
        self.subjects, self.parameters, self.workers = subjects, parameters, workers
        self.rule = rule = with_target(parameters.rule)
        batch = subjects.batch
        self.base, self.shifted = initial_weights.copy(), np.ones_like(initial_weights)
        self.shifted[:, : batch.n_actions] = not rule.has_actor  # whose critic alone has values
        if rule.has_actor or rule.formulas.surveys_actions:
            self._hide_impossible_actions()

    def _hide_impossible_actions(self) -> None:
        """These rules learn from actions that were not taken, and must pass over any that could not have been."""
        subjects, rule, batch = self.subjects, self.rule, self.subjects.batch
        is_weighed = ~batch.closing & (rule.has_actor | ~np.roll(batch.closing, 1))
        varies = (subjects.offered != subjects.possible[subjects.state]).any(axis=1) & subjects.is_free
        if (varies & is_weighed).any():
            raise InputError(
                f"{type(rule).__name__} weighs all of a state's actions as it learns, and here they change from one "
                "visit to another. Give each set of actions a state of its own, or use SarsaLambda."
            )
        if not subjects.possible.all() and rule.formulas.target in ("epsilon", "temperature"):
            raise InputError(
                f"{type(rule).__name__}'s target policy would take actions that a state does not offer. Give the "
                "states' actions the same labels, such as 1 and 2, or give target as a table."
            )
        never = NEVER * (1 if rule.has_actor else reward_scale(subjects))
        self.base[:, : batch.n_actions][~subjects.possible] = never

    def settings(self, subjects: Integers, points: Floats) -> dict[str, Floats]:
        values = self.parameters.values(subjects, points)
        return values | (
            {} if self.rule is self.parameters.rule else {"target_temperature": values["temperature"]}
        )

    def __call__(self, subjects: Integers, points: Floats) -> Floats:
        return self.with_chances(subjects, points, self.workers)[0]

    def with_chances(self, subjects: Integers, points: Floats, workers: int = 1) -> tuple[Floats, Floats]:
        """With one worker and one point for each subject, also the chance of the action in each row."""
        batch, out = self.subjects.batch, np.zeros((len(subjects), self.subjects.n_folds))
        scorer = Scorer(
            self.rule, self.settings(subjects, points), batch, self.subjects.offers, self.base, self.shifted
        )

        def work(edges: tuple[int, int]) -> Floats:
            return scorer.fill(out, subjects, slice(*edges))

        rows = np.cumsum(batch.rows_per_run[subjects])
        n_threads = int(np.clip(rows[-1] // ROWS_FOR_A_THREAD, 1, workers))
        if n_threads == 1:
            chances = work((0, len(out)))
        else:
            edges = np.searchsorted(rows, np.linspace(0, rows[-1], n_threads + 1), "right")
            # Lanes round differently in other company, so no table's are parted.
            firsts = np.flatnonzero(np.diff(subjects, prepend=-1))
            edges[:-1] -= (edges[:-1] - firsts[np.searchsorted(firsts, edges[:-1], "right") - 1]) % WIDTH
            with ThreadPoolExecutor(n_threads) as threads:
                chances, *_ = threads.map(work, pairwise(edges))
        out[~np.isfinite(out).all(axis=1)] = -np.inf  # the learner diverged
        return out, chances
