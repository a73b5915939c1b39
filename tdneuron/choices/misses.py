"""Choices that a subject failed to make: telling them from actions, and leaving them out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.io.sheet import NOT_AVAILABLE, Sheet, as_text

# "None" is left out, since it may be the name of doing nothing.
BLANK = tuple(each for each in NOT_AVAILABLE if each != "None")
LIKE_A_MISS = (
    r"(?i)-\d+|99+|\.|nr|none|abort(ed)?|miss(ed|ing)?|omi(t|tted|ssion)"
    r"|time.?out|too.?slow|no.?(response|choice)"
)
ENOUGH_ROWS = 30  # for an action that never pays to stand out
LONGEST_TRIAL = 5  # choices; a longer episode is a session, and outlives a missed choice


def find_misses(table: Sheet, missed: Any) -> Any:
    """Whether each row is one. An action that may be a code for a miss is refused, unless "" is among `missed`."""
    action = pd.Series(table.text("action")).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    named = [as_text(each) for each in checks.names(missed)]
    is_missed = action.isin([*BLANK, *named])
    if is_missed.all():
        raise InputError(f"{table.source} has only missed choices, so there is nothing to fit.")
    labels = action[~is_missed].drop_duplicates()
    if (again := labels.str.casefold().duplicated()).any():
        raise table.error(
            labels.index[again][0],
            f"the action {labels[again].iloc[0]!r} differs from another only in letter case. Spell each in one way.",
        )
    if "" in named or len(labels) < 3:
        return is_missed.to_numpy()

    pays = (
        pd.Series(table.rows(~is_missed.to_numpy()).floats("reward") > 0)
        .groupby(action[~is_missed].to_numpy())
        .any()
    )
    is_lone = (~pays).sum() == 1 and len(table) >= ENOUGH_ROWS
    doubtful = labels[labels.isin(pays.index[~pays]) if is_lone else labels.str.fullmatch(LIKE_A_MISS)]
    if len(doubtful):
        label, why = doubtful.iloc[0], ", which alone is never rewarded" if is_lone else ""
        raise table.error(
            doubtful.index[0],
            f"the action is {label!r}{why}. If that marks a missed choice, give missed={label!r} (--missed={label}). "
            'If it is an action like the others, give missed="" (--missed="").',
        )
    return is_missed.to_numpy()


def without(table: Sheet, is_missed: Any) -> Sheet:
    """A session that a miss has moved to another state is cut short, and goes on as a new episode."""
    episodes = pd.Series(is_missed).groupby(table.cells["number"].to_numpy())
    is_lost = (
        is_missed | (episodes.transform("any") & (episodes.transform("size") <= LONGEST_TRIAL)).to_numpy()
    )
    if is_lost.all():
        raise InputError(f"{table.source} has a missed choice in every trial, so there is nothing to fit.")
    follows_miss, table = np.roll(is_missed, 1)[~is_lost], table.rows(~is_lost)
    begins = np.diff(table.cells["number"], prepend=-1) != 0
    begins |= follows_miss & (table.text("state") != np.roll(table.text("next_state"), 1))
    return replace(table, cells=table.cells.assign(number=np.cumsum(begins)))
