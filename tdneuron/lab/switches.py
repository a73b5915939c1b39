"""Events that are switched on and off: rows that come in pairs, and a digital line's edges."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.lab.sampling import could_be_a_line


def paired(time: Floats, names: Any, status: Floats) -> Floats:
    """The time from each row whose `status` is 1 to its event's next row, if that is 0. Otherwise NaN."""
    rows = pd.DataFrame({"time": time, "status": status}).sort_values("time", kind="stable")
    rows = rows[rows["status"].notna()]
    following = rows.groupby(names[rows.index]).shift(-1)
    lasting = (following["time"] - rows["time"]).where((rows["status"] == 1) & (following["status"] == 0))
    return lasting.reindex(range(len(time))).to_numpy()


class Switched(NamedTuple):
    """What a column of 1 and 0 does, in the rows of those events that have both, and nothing else."""

    status: Floats  # NaN in other events' rows
    n_rows: int
    repeats: float  # the share that repeat the last, which is 0 if on and off take turns
    is_sampled: bool  # as a digital line is, with a row at each tick
    duty: float  # the usual time on, over the usual time off


def switched(time: Floats, names: Any, values: Floats) -> Switched:
    rows = pd.DataFrame({"time": time, "value": values, "is_on": values == 1, "is_off": values == 0})
    shares = rows.groupby(names)[["is_on", "is_off"]].transform("mean")
    is_switched = ((shares > 0).all(axis=1) & np.isclose(shares.sum(axis=1), 1)).to_numpy()
    order = np.flatnonzero(is_switched)[np.argsort(time[is_switched], kind="stable")]
    changes = rows[["time", "value"]].iloc[order].groupby(names[order]).diff().dropna()
    waits = changes.groupby("value")["time"].median()
    duty = waits.get(-1, 0) / (waits.get(1) or np.inf)
    is_sampled = could_be_a_line(changes["time"].to_numpy())
    repeats = float((changes["value"] == 0).mean()) if len(order) else 1.0
    return Switched(np.where(is_switched, values, np.nan), len(order), repeats, is_sampled, duty)


def edges(time: Floats, is_high: Any, counts_first: bool) -> tuple[Floats, Floats]:
    """When a line rises, and how long it stays up. One that starts high rose then only if `counts_first`."""
    steps = np.diff(is_high.astype(int), prepend=0 if counts_first else int(is_high[0]))
    rises, falls = np.flatnonzero(steps > 0), np.flatnonzero(steps < 0)
    return time[rises], np.append(time[falls], np.nan)[np.searchsorted(falls, rises)] - time[rises]
