"""Check a model against the table. tdneuron's own tests use this, and so can those of a model you extend."""

from typing import Any

import numpy as np
import xarray as xr

from tdneuron.model import Model
from tdneuron.rules.rule import Rule
from tdneuron.running.arguments import Episodes
from tdneuron.running.simulation import simulate
from tdneuron.tabular.model import Tabular

__all__ = ["assert_matches_table"]

CALLED = {"td_error": "δ"} | {
    f"{when}{kind}s": f"The {kind}" for when in ("step_", "") for kind in ("weight", "preference")
}


def assert_matches_table(
    rule: Rule, episodes: Episodes, model: Model, initial_weights: Any = None, *, tolerance: float = 1e-9
) -> float:
    """Assert that `model` has the same δ, weights and rule variables as `Tabular` after every transition.

    They may differ by `tolerance` times the run's largest absolute weight or δ, or by `tolerance` itself if that is
    more. A failure names the first step at which they differ. In a sweep, the learners that diverge on the table are
    left out. Returns the largest difference found.
    """
    record = [name for name in ("td_error", "step_weights") if name in model.records]
    record += getattr(rule, "state", ())
    table, other = (simulate(rule, episodes, each, initial_weights, record) for each in (Tabular(), model))
    if table.diverged.all():
        raise AssertionError(
            "Every learner diverges on the table, so there is nothing to compare. Lower alpha."
        )
    learners, last = table.diverged.dims, table.sizes.get("transition", 0)

    def largest(values: xr.DataArray) -> xr.DataArray:
        return abs(values).fillna(0).max([dim for dim in values.dims if dim not in learners])

    names = [*record, "weights", *(name for name in ("step_preferences", "preferences") if name in table)]
    allowed = tolerance * xr.concat([largest(table[name]) for name in names], "output").max("output").clip(1)
    partings, worst = [], 0.0
    for name in names:
        gap = abs(other[name] - table[name]).fillna(np.inf).where(table[name].notnull() & ~table.diverged, 0)
        worst = max(worst, float(gap.max()))
        apart = (gap > allowed).transpose("transition", ..., missing_dims="ignore")
        if apart.any():
            place = dict(zip(apart.dims, np.unravel_index(apart.values.argmax(), apart.shape), strict=True))
            partings.append((place.get("transition", last), name, place))
    if partings:
        _, name, place = min(partings, key=lambda parting: parting[0])
        limit = float(allowed.isel(place, missing_dims="ignore"))
        raise AssertionError(_report(type(model).__name__, name, other, table, place, limit))
    return worst


def _report(model: str, name: str, other: xr.Dataset, table: xr.Dataset, place: Any, limit: float) -> str:
    when = "after the last episode"
    if "transition" in place:
        first, end = table.input_run_start.values[place.get("run", 0) :][:2]
        ends = np.cumsum(np.diff(table.input_episode_start.values[first : end + 1]) - 1)
        episode = np.searchsorted(ends, place["transition"], side="right")
        step = place["transition"] - np.append(0, ends)[episode]
        when = f"at transition {place['transition']} (episode {episode}, step {step})"
    where = ", ".join(f"{dim}={table[dim].values[k]}" for dim, k in place.items() if dim != "transition")
    ours, theirs = float(other[name].isel(place)), float(table[name].isel(place))
    return (
        f"{model} parts from the table {when}. {CALLED.get(name, name)}"
        f"{f' for {where}' if where else ''} is {ours:.12g}, and the table's is {theirs:.12g}: "
        f"a gap of {abs(ours - theirs):.2g}, where {limit:.2g} is allowed."
    )
