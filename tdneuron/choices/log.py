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
from tdneuron.choices.misses import find_misses, without
from tdneuron.choices.order import SESSIONS, in_order
from tdneuron.episode import Episode
from tdneuron.io.sheet import Sheet, key
from tdneuron.io.tables import read_table
from tdneuron.tasks.transition_log import transitions_in

COLUMNS = {
    "subject": ("subject_id", "participant", "participant_id", "animal", "mouse", "rat"),
    "episode": ("trial",),
    "action": ("choice",),
    "reward": ("outcome",),
}
LABELLED = (
    *(name for first in ("subject", "episode", "action") for name in (first, *COLUMNS[first])),
    *SESSIONS,
    "state",
    "next_state",
    "available",
)


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceLog:
    """What `read_choices` returns, and `fit_choices` takes.

    `subjects` is a dict from each subject's name to their episodes. State k of an episode is the one that the table
    calls `states[k]`, and likewise for `actions`.

    `rows` is a data frame with each choice's session, `episode` and `row` in the table, and whether it was `forced`.
    `available` says which actions each choice offered, if the table does. `n_missed` counts each subject's missed
    choices.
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
        count = len(self.n_missed)
        return (
            f"<ChoiceLog: {count:,} subject{'s' * (count != 1)}, {len(self.rows):,} choices and "
            f"{sum(self.n_missed.values()):,} missed, {len(self.states):,} states, actions {self.actions!r:.80}>"
        )


def read_choices(source: Any, *, missed: Any = None, sheet: str | None = None) -> ChoiceLog:
    """Read a table file or data frame with the columns subject, episode (or trial), action (or choice) and reward.

    A task with several states or steps also needs `state`. `next_state`, `terminated` and `truncated` are as for
    `read_transitions`; without them, each episode ends with its last row. Episodes may be numbered anew in each
    `session`, `day` or `block`. `forced` marks choices that were not free, and `available` lists the actions on
    offer, as in "left|right". Other columns are ignored.

    A choice was missed if its action is blank, or is among `missed`. Its whole episode is then left out, or only its
    row if the episode has more than five.
    """
    whole = read_table(source, COLUMNS, text=LABELLED, sheet=sheet)
    table = in_order(_standard(whole))
    names, is_missed = table.text("subject"), find_misses(table, missed)
    n_missed = pd.Series(is_missed).groupby(names, sort=False).sum().to_dict()
    table = without(_completed(table), is_missed)
    if (is_blank := np.isnan(table.floats("reward"))).any():
        raise table.error(is_blank.argmax(), "reward is empty. Write 0 if the choice paid nothing.")
    episode = table.cells["number"].to_numpy()
    batch, states, actions = transitions_in(table, episode)
    checks.whole_number("The number of states times actions", len(states) * len(actions), 1, MAX_WEIGHTS)
    owner, active = pd.factorize(table.text("subject")[np.diff(episode, prepend=-1) != 0])
    batch = replace(batch, run_start=np.append(0, np.cumsum(np.bincount(owner))))
    rows = pd.DataFrame(
        {name: table.text(name) for name in SESSIONS if name in table.cells}
        | {"episode": table.cells["count"].to_numpy(), "row": table.cells.index}
        | {"forced": _forced(replace(whole, cells=whole.cells.loc[table.cells.index]))}
    )
    return ChoiceLog(batch, list(active), states, actions, rows, _available(table, actions), n_missed)


def _standard(table: Sheet) -> Sheet:
    """With the usual headings, and without any chances, since a fit works out its own."""
    headings = {table.column(name, *others): name for name, others in COLUMNS.items()}
    optional = (*SESSIONS, "state", "next_state", "terminated", "truncated", "available")
    headings |= {heading: name for name in optional if (heading := table.find(name))}
    return replace(table, cells=table.cells[list(headings)].rename(columns=headings))


def _forced(table: Sheet) -> Any:
    """From flags under a heading such as forced_trial or is_free, or from the word forced in any other column."""
    forced, subject = np.zeros(len(table), bool), table.column("subject", *COLUMNS["subject"])
    for k, heading in enumerate(table.headings):
        if named := re.fullmatch(r"(?:is)?(forced|free)(?:choice|trial)?", key(heading)):
            forced |= table.flags(table.column(heading)) == (named[1] == "forced")
        elif (cells := table.cells.iloc[:, k]).dtype.kind not in "fiub" and heading != subject:
            forced |= cells.astype(str).str.match(r"(?i)\s*forced", na=False).to_numpy(bool)
    return forced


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
        # A missed choice may have no state either.
        state = (
            pd.Series(replace(table, cells=cells).text("state")).replace("", None).ffill().to_numpy(object)
        )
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
