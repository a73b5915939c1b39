"""Subjects' episodes, from a log with one row for each choice."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.batch import MAX_WEIGHTS, Batch, unpack
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.io.sheet import NOT_AVAILABLE, Sheet, as_text
from tdneuron.io.tables import read_table
from tdneuron.tasks.transition_log import labels_in, transitions_in

COLUMNS = {
    "subject": ("subject_id", "participant", "participant_id", "animal"),
    "episode": ("trial",),
    "action": ("choice",),
    "reward": ("outcome",),
}
SESSION = ("session", "day", "block")
LABELLED = (
    *(name for first in ("subject", "episode", "action") for name in (first, *COLUMNS[first])),
    *SESSION,
    "state",
    "next_state",
    "available",
)
# "None" is left out, since it may be the name of doing nothing.
BLANK = tuple(each for each in NOT_AVAILABLE if each != "None")
LIKE_A_MISS = r"(?i)-\d+|99+|none|miss(ed|ing)?|time[ _-]?out|omi(t|tted|ssion)|no[ _-]?(response|choice)"
LONGEST_TRIAL = 5  # choices; a longer episode is a session, and outlives a missed choice


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceLog:
    """`subjects` has each one's episodes, whose numbers count along the labels in `states` and `actions`.

    `rows` has each choice's `episode` and its `row` in the table, and whether it was `forced`. `available` says which
    actions each one offered, if the table does. `n_missed` counts each subject's missed choices.
    """

    batch: Batch  # with a run for each of the `names`
    names: list[str]
    states: list[str]
    actions: list[str]
    rows: pd.DataFrame
    available: Any
    n_missed: dict[str, int]

    @cached_property
    def subjects(self) -> dict[str, list[Episode]]:
        return {name: [] for name in self.n_missed} | dict(
            zip(self.names, unpack(self.batch, True), strict=True)
        )

    def __repr__(self) -> str:
        return (
            f"<ChoiceLog: {len(self.n_missed):,} subjects, {len(self.rows):,} choices and "
            f"{sum(self.n_missed.values()):,} missed, {len(self.states):,} states, actions {self.actions!r:.80}>"
        )


def read_choices(source: Any, *, missed: Any = None, sheet: str | None = None) -> ChoiceLog:
    """Read a table file or data frame with the columns subject, episode (or trial), action (or choice) and reward.

    A task with several states or steps also needs `state`. `next_state`, `terminated` and `truncated` are as for
    `read_transitions`; without them, each episode ends with its last row. Episodes may be numbered anew in each
    `session`, `day` or `block`. `forced` marks choices that were not free, and `available` lists the actions on
    offer, as in "left|right".

    A choice was missed if its action is blank, or is among `missed`. Its whole episode is then left out, or only its
    row if the episode has more than five.
    """
    table = _in_order(_standard(read_table(source, COLUMNS, text=LABELLED, sheet=sheet)))
    names, is_missed = table.text("subject"), _missed(table, missed)
    n_missed = pd.Series(is_missed).groupby(names, sort=False).sum().to_dict()
    table = _completed(_without(table, is_missed))
    episode = table.cells["number"].to_numpy()
    batch, states, actions = transitions_in(table, episode)
    checks.whole_number("The number of states times actions", len(states) * len(actions), 1, MAX_WEIGHTS)
    owner, active = pd.factorize(table.text("subject")[np.diff(episode, prepend=-1) != 0])
    batch = replace(batch, run_start=np.append(0, np.cumsum(np.bincount(owner))))
    forced = (
        table.flags(heading) if (heading := table.find("forced", "is_forced", "forced_choice")) else False
    )
    if heading := table.find("free", "is_free", "free_choice"):
        forced |= ~table.flags(heading)
    rows = pd.DataFrame(
        {"episode": table.cells["count"].to_numpy(), "row": table.cells.index, "forced": forced}
    )
    return ChoiceLog(batch, list(active), states, actions, rows, _available(table, actions), n_missed)


def _standard(table: Sheet) -> Sheet:
    """With the usual headings, and without any chances, since a fit works out its own."""
    headings = {table.column(name, *others): name for name, others in COLUMNS.items()}
    optional = (*SESSION, "state", "next_state", "terminated", "truncated", "available")
    flags = ("forced", "is_forced", "forced_choice", "free", "is_free", "free_choice")
    headings |= {heading: name for name in (*optional, *flags) if (heading := table.find(name))}
    return replace(table, cells=table.cells[list(headings)].rename(columns=headings))


def _in_order(table: Sheet) -> Sheet:
    """Adds each episode's `number` in the whole log, and its `count`: its label if that is a number."""
    subject, label = labels_in(table, "subject"), labels_in(table, "episode")
    sessions = [table.text(name) for name in SESSION if name in table.cells]
    keys = pd.DataFrame(dict(enumerate([subject, *sessions, label])))
    number = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    if "terminated" not in table.cells:  # which would otherwise show where an episode ends
        starts = np.flatnonzero(np.diff(number, prepend=-1))
        if (again := pd.Series(number[starts]).duplicated()).any():
            row = starts[again.argmax()]
            raise table.error(
                row,
                f"subject {subject[row]} has had an episode or trial {label[row]} before. If they are numbered anew "
                "in each session, add a column called session. If not, put each one's rows together.",
            )

    owner, count = pd.factorize(subject)[0], _as_numbers(label)
    ranks = [number]
    if count is None:
        count = pd.Series(number).groupby(owner).rank(method="dense").to_numpy() - 1
    else:  # a table that was sorted as text has 10 before 2
        restarts = pd.Series(number).groupby([owner, count]).transform("nunique").to_numpy() > 1
        ranks = [count, number]
        if restarts.any():
            numbered = [_as_numbers(each) for each in sessions]
            appearance = keys.groupby(list(keys)[:-1], sort=False).ngroup().to_numpy()
            ranks = [*([appearance] if any(each is None for each in numbered) else numbered), *ranks]
    order = np.lexsort([*ranks[::-1], owner])
    return replace(table, cells=table.cells.assign(number=number, count=count).iloc[order])


def _as_numbers(labels: Any) -> Any:
    codes, distinct = pd.factorize(labels)
    numbers = pd.to_numeric(pd.Series(distinct).str.replace(",", "."), errors="coerce").to_numpy(float)
    return numbers[codes] if np.isfinite(numbers).all() else None


def _missed(table: Sheet, missed: Any) -> Any:
    action = pd.Series(table.text("action")).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    named = [as_text(each) for each in checks.names(missed)]
    if absent := [each for each in named if each and not (action == each).any()]:
        raise InputError(f"No action in {table.source} is {absent[0]!r}, which is given as missed.")
    is_missed = action.isin([*BLANK, *named])
    labels = action[~is_missed].drop_duplicates()
    if missed is None and len(labels) > 2 and (doubtful := labels.str.fullmatch(LIKE_A_MISS)).any():
        label = labels[doubtful].iloc[0]
        raise table.error(
            labels[doubtful].index[0],
            f"the action is {label!r}. If that marks a missed choice, give missed={label!r} (--missed={label}). "
            'If it is an action like the others, give missed="" (--missed="").',
        )
    if is_missed.all():
        raise InputError(f"Every choice in {table.source} is missed, so there is nothing to fit.")
    return is_missed.to_numpy()


def _without(table: Sheet, is_missed: Any) -> Sheet:
    """A session that a miss has moved to another state goes on as a new episode."""
    episodes = pd.Series(is_missed).groupby(table.cells["number"].to_numpy())
    is_lost = (
        episodes.transform("any") & (episodes.transform("size") <= LONGEST_TRIAL)
    ).to_numpy() | is_missed
    if is_lost.all():
        raise InputError(f"Every trial in {table.source} has a missed choice, so there is nothing to fit.")
    follows_miss, table = np.roll(is_missed, 1)[~is_lost], table.rows(~is_lost)
    begins = np.diff(table.cells["number"], prepend=-1) != 0
    if {"state", "next_state"} <= set(table.headings):
        begins |= follows_miss & (table.text("state") != np.roll(table.text("next_state"), 1))
    return replace(table, cells=table.cells.assign(number=np.cumsum(begins)))


def _completed(table: Sheet) -> Sheet:
    """With any of the columns of a transition log that it lacks."""
    cells = table.cells
    is_last = np.diff(cells["number"], append=-1) != 0
    if "state" not in cells:
        if not is_last.all():
            raise table.error(
                is_last.argmin() + 1,
                "its episode or trial has several rows, but there is no column called state. Add one, or give each "
                "choice a number of its own.",
            )
        cells = cells.assign(state="0")
    if "terminated" not in cells:
        is_cut = table.flags("truncated") if "truncated" in cells else False
        cells = cells.assign(terminated=is_last & ~np.asarray(is_cut))
    if "next_state" not in cells:  # a truncated episode is then taken to stay where it was
        state = replace(table, cells=cells).text("state")
        cells = cells.assign(next_state=np.where(is_last, state, np.roll(state, -1)))
    return replace(table, cells=cells)


def _available(table: Sheet, actions: list[str]) -> Any:
    if "available" not in table.cells:
        return None
    codes, cells = pd.factorize(table.text("available"))
    listed: list[Iterable[str]] = [re.split(r"\s*[|;,]\s*", cell) if cell else actions for cell in cells]
    for code, names in enumerate(listed):
        if unknown := [name for name in names if name not in actions]:
            raise table.error(
                (codes == code).argmax(),
                f"available names {unknown[0]!r}, which no subject ever takes. List actions as in "
                f"{'|'.join(actions[:2])!r}.",
            )
    return np.array([np.isin(actions, list(names)) for names in listed])[codes]
