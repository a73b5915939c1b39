"""Which actions each state offers. Unless the user says, all are taken to, and that is checked against the choices."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tdneuron.checks import Floats
from tdneuron.choices.subjects import Subjects
from tdneuron.errors import InputError

WELL_VISITED = 10  # free choices in a state
UNTAKEN = 15  # actions that a fit expects this often, and that are never taken, were probably not on offer
REMEDY = (
    'If a state offers only the actions that are seen in it, give available="seen" (--available seen). If every '
    'action was on offer, give available="all".'
)


def check_shared_actions(subjects: Subjects) -> None:
    """Refuse states that have actions of their own. A fit would hide that, by lowering the temperature."""
    if not (may_lack := _may_lack_actions(subjects)).any():
        return
    seen = sparse.csr_array(subjects.seen.astype(float))
    part = csgraph.connected_components(sparse.block_array([[None, seen], [seen.T, None]]), directed=False)[1]
    states = np.flatnonzero(may_lack)
    if len(apart := states[part[states] != part[states[0]]]):
        first, second = (subjects.label("states", each) for each in (states[0], apart[0]))
        raise InputError(f"No action is taken both in state {first} and in state {second}. {REMEDY}")


def check_untaken_actions(subjects: Subjects, chances: Floats) -> None:
    """`chances` are the fit's, for each (row, action)."""
    expected = np.zeros(subjects.seen.shape)
    np.add.at(expected, subjects.state[subjects.is_free], chances[subjects.is_free])
    expected *= ~subjects.seen & _may_lack_actions(subjects)[:, None]
    state = expected.sum(axis=1).argmax()
    if expected[state].sum() > UNTAKEN:
        raise InputError(
            f"No subject ever takes action {subjects.label('actions', expected[state].argmax())} in state "
            f"{subjects.label('states', state)}, where the fit expects untaken actions {expected[state].sum():,.0f} "
            f"times. {REMEDY}"
        )


def _may_lack_actions(subjects: Subjects) -> Any:
    n_states, n_actions = subjects.seen.shape
    state, owner = subjects.state[subjects.is_free], subjects.owner[subjects.is_free]
    may_lack = (np.bincount(state, minlength=n_states) >= WELL_VISITED) & ~subjects.seen.all(axis=1)
    if n_actions == 2:  # one or two subjects may simply keep to a side
        may_lack &= np.bincount(np.unique(owner * n_states + state) % n_states, minlength=n_states) > 2
    return may_lack
