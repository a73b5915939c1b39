"""The subjects' choices, packed once, with what each choice had on offer."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdneuron import checks
from tdneuron.batch import Batch, as_runs, pack
from tdneuron.checks import Floats, Integers
from tdneuron.choices.log import ChoiceLog, read_choices
from tdneuron.errors import InputError
from tdneuron.tabular.likelihood import Offers

MAX_FOLDS = 100
GOLDEN = (5**0.5 - 1) / 2


def packed(
    given: Any, weights_shape: tuple[int, ...]
) -> tuple[list[Any], list[Any], Batch, ChoiceLog | None]:
    """Every subject's name, those of the subjects with episodes, their runs, and the log if they came as one."""
    if isinstance(given, str | os.PathLike | pd.DataFrame):
        given = read_choices(given)
    if isinstance(given, ChoiceLog):
        return list(given.n_missed), given.names, given.batch, given
    if isinstance(given, xr.Dataset):
        raise InputError("Give each subject's episodes, as in {run: td.played(result.sel(run=run)), …}.")
    if not isinstance(given, Mapping):
        given = dict(enumerate(as_runs(given)[0]))
    subjects = {}
    for name, episodes in given.items():
        is_empty = isinstance(episodes, list | tuple) and not episodes
        runs, is_nested = ([[]], False) if is_empty else as_runs(episodes)
        if is_nested:
            raise InputError(f"Subject {name} has lists of lists. Give one list of episodes, in order.")
        subjects[name] = runs[0]
    if not (names := [name for name, own in subjects.items() if own]):
        raise InputError("No subject has any episodes, so there is nothing to fit.")
    return list(subjects), names, pack([subjects[name] for name in names], True, weights_shape), None


@dataclass(frozen=True, eq=False)
class Subjects:
    """`batch` has a run for each of the `names`. `offered` is shaped (row, action), before any choice is forced."""

    names: list[Any]
    batch: Batch
    offered: Any
    forced: Any
    n_folds: int
    log: ChoiceLog | None

    @classmethod
    def of(
        cls, names: list[Any], batch: Batch, log: ChoiceLog | None, available: Any, folds: int
    ) -> "Subjects":
        if batch.n_actions < 2:
            remedy = "" if log else " If there were others, give the episodes n_actions."
            raise InputError(f"Only one action is ever taken, so there is no choice to fit.{remedy}")
        checks.fits_in_memory(
            "Listing the choices", 4 * len(batch.reward) * batch.n_actions, "Use fewer actions."
        )
        offered, forced = _offered(batch, available), np.zeros(len(batch.reward), bool)
        if log:
            forced[~batch.closing] = log.rows["forced"]
        if log and log.available is not None:
            if available is not None:
                raise InputError("The log says which actions were available, so leave available out.")
            offered[~batch.closing] = log.available
        subjects = cls(names, batch, offered, forced, max(folds, 1), log)
        if (impossible := ~subjects.is_taken(offered) & ~batch.closing).any():
            raise InputError(f"{subjects.describe(impossible.argmax())}, which was not available.")
        if not subjects.is_free.any():
            raise InputError("No choice had more than one action on offer, so there is nothing to fit.")
        return subjects

    def __len__(self) -> int:
        return len(self.names)

    def is_taken(self, by_action: Any) -> Any:
        return by_action[np.arange(len(by_action)), self.batch.action]

    @cached_property
    def owner(self) -> Integers:
        return np.arange(len(self)).repeat(self.batch.rows_per_run)

    @cached_property
    def state(self) -> Integers:
        """Of each row. With features, all rows count as one state."""
        return _states(self.batch)

    @cached_property
    def is_free(self) -> Any:
        """Whether a row holds a choice between two actions or more."""
        return ~self.batch.closing & ~self.forced & (self.offered.sum(axis=1) > 1)

    @cached_property
    def offers(self) -> Offers:
        action, chosen = self.batch.action, np.flatnonzero(~self.batch.closing)
        repeated = np.full(len(action), -1, np.int32)
        in_state = pd.Series(action[chosen]).groupby([self.owner[chosen], self.state[chosen]])
        repeated[chosen] = in_state.shift(fill_value=-1)
        # Folds are spread evenly, and in no pattern that the stages of a trial could share.
        count = pd.Series(self.is_free).groupby(self.owner).cumsum().to_numpy()
        fold = (count * GOLDEN % 1 * self.n_folds).astype(np.int32)
        taken = action[:, None] == np.arange(self.batch.n_actions)
        return Offers(np.where(self.is_free[:, None], self.offered, taken), repeated, fold)

    @cached_property
    def seen(self) -> Any:
        """Whether any subject takes each (state, action)."""
        return _seen(self.batch)

    @cached_property
    def possible(self) -> Any:
        """Whether each (feature, action) is ever on offer. In a state that is never left, all are."""
        batch, chosen = self.batch, ~self.batch.closing
        possible = np.ones((batch.n_features, batch.n_actions), bool)
        if batch.one_hot and not self.offered.all():
            possible[self.state[chosen]] = False
            np.logical_or.at(possible, self.state[chosen], self.offered[chosen])
        return possible

    def total(self, of_row: Any) -> Any:
        """Each subject's sum over its free choices."""
        return np.bincount(self.owner, np.where(self.is_free, of_row, 0), len(self))

    def padded(self, of_row: Any) -> Floats:
        """Shaped (subject, transition, …), with NaN after each subject's last."""
        lengths = self.batch.rows_per_run - self.batch.episodes_per_run
        padded = np.full((len(self), lengths.max(), *np.shape(of_row)[1:]), np.nan)
        padded[np.arange(lengths.max()) < lengths[:, None]] = of_row[~self.batch.closing]
        return padded

    def describe(self, row: int) -> str:
        action = self.label("actions", self.batch.action[row])
        episode = np.searchsorted(self.batch.episode_start, row, "right") - 1
        where = f"episode {episode - self.batch.run_start[self.owner[row]]}"
        if self.log:
            where = f"row {self.log.rows['row'][row - episode]} of the log"
        return f"In {where}, subject {self.names[self.owner[row]]} takes action {action}"

    def label(self, kind: str, number: Any) -> str:
        return repr(getattr(self.log, kind)[number]) if self.log else str(number)


def _states(batch: Batch) -> Integers:
    state = np.zeros(len(batch.reward), np.int64)
    if batch.one_hot:
        state[np.diff(batch.row_start) > 0] = batch.feature
    return state


def _seen(batch: Batch) -> Any:
    seen = np.zeros((batch.n_features, batch.n_actions), bool)
    seen[_states(batch)[~batch.closing], batch.action[~batch.closing]] = True
    return seen


def _offered(batch: Batch, available: Any) -> Any:
    if isinstance(available, str):
        checks.choice("available", available, ("all", "seen"))
    if available is None or (isinstance(available, str) and available == "all"):
        return np.ones((len(batch.reward), batch.n_actions), bool)
    if not batch.one_hot:
        raise InputError(
            "available says what each state offers, and these episodes have features. Leave it out."
        )
    by_state = _seen(batch) if isinstance(available, str) else checks.finite_array("available", available)
    shape = (batch.n_features, batch.n_actions)
    if by_state.shape != shape or not np.isin(by_state, (0, 1)).all():
        raise InputError(
            f'available must be "all", "seen", or True or False for each (state, action), shaped {shape}.'
        )
    return by_state.astype(bool)[_states(batch)]
