"""Putting a log's rows in the order in which each subject met them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tdneuron.io.sheet import Sheet
from tdneuron.tasks.transition_log import labels_in

SESSIONS = ("day", "session", "block")  # from the longest to the shortest


def in_order(table: Sheet) -> Sheet:
    """Adds each episode's `number` in the whole log, and its `count`: its label if that is a number.

    Episodes that are numbered straight through are sorted by number. Any others must be in order of time already.
    """
    table = replace(
        table, cells=table.cells.iloc[np.argsort(_codes(labels_in(table, "subject")), kind="stable")]
    )
    owner, label = _codes(table.text("subject")), labels_in(table, "episode")
    sessions = {name: table.text(name) for name in SESSIONS if name in table.cells}
    keys = [owner, *map(_codes, sessions.values())]
    stretch = np.cumsum(np.diff(keys, prepend=-1).any(axis=0))  # a block may come again, with new episodes
    number = pd.Series(owner).groupby([stretch, label], sort=False).ngroup().to_numpy()
    if "terminated" not in table.cells and (again := _returns(number)).any():
        raise table.error(
            again.argmax(),
            f"this subject has had an episode or trial {label[again.argmax()]} before. If they are numbered anew in "
            "each session, add a column called session. If not, put each one's rows together.",
        )

    count, ranks = _as_numbers(label), [number]
    if count is not None and pd.Series(number).groupby([owner, count]).nunique().max() == 1:
        ranks = [count, owner]  # a table that was sorted as text has 10 before 2
    else:
        _check_time_order(table, owner, stretch, number, count, sessions)
    if count is None:
        count = pd.Series(number).groupby(owner).rank(method="dense").to_numpy() - 1
    return replace(table, cells=table.cells.assign(number=number, count=count).iloc[np.lexsort(ranks)])


def _check_time_order(
    table: Sheet, owner: Any, stretch: Any, number: Any, count: Any, sessions: dict[str, Any]
) -> None:
    firsts = np.unique(number, return_index=True)[1]
    goes_on, is_back = np.diff(owner[firsts], prepend=-1) == 0, np.zeros(len(firsts), bool)
    if count is not None:
        step = np.diff(count[firsts], prepend=0)
        is_back |= (np.diff(stretch[firsts], prepend=-1) == 0) & (step < 0)
        # Sorted by trial, the log would have each number several times over.
        is_back |= goes_on & (step == 0) & (count[firsts] > count.min())
    for name in [name for name in sessions if name != "block"][:1]:
        is_back |= _returns(_codes(sessions[name][firsts]) * (owner.max() + 1) + owner[firsts])
        if (numbered := _as_numbers(sessions[name][firsts])) is not None:
            is_back |= goes_on & (np.diff(numbered, prepend=0) < 0)
    if is_back.any():
        raise table.error(
            firsts[is_back.argmax()],
            "this row seems to come earlier than the one before it. Put each subject's rows in order of time, in days "
            "or sessions whose numbers rise. Or number each subject's episodes straight through.",
        )


def _codes(labels: Any) -> Any:
    return pd.factorize(labels)[0]


def _returns(codes: Any) -> Any:
    """Where a code comes back after another."""
    return (np.diff(codes, prepend=-1) != 0) & pd.Series(codes).duplicated().to_numpy()


def _as_numbers(labels: Any) -> Any:
    codes, distinct = pd.factorize(labels)
    numbers = pd.to_numeric(pd.Series(distinct).str.replace(",", "."), errors="coerce").to_numpy(float)
    return numbers[codes] if np.isfinite(numbers).all() else None
