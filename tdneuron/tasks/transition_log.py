"""Episodes from a log with one row for each transition."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.batch import Batch, unpack
from tdneuron.checks import Floats, Integers
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.io.tables import NOT_AVAILABLE, Sheet, read_table
from tdneuron.tasks.true_values import with_vacant

COLUMNS = dict.fromkeys(("episode", "state", "reward", "next_state", "terminated"), ())
CHANCE = (
    "behaviour_chance",
    "behavior_chance",
    "behaviour_probability",
    "behavior_probability",
    "propensity",
)


@dataclass(frozen=True)
class TransitionLog:
    """What `read_transitions` returns: a list of `episodes`, and the labels of their `states` and `actions`.

    State k of an episode is the one that the log calls `states[k]`, and likewise for actions.
    """

    episodes: list[Episode]
    states: list[str]
    actions: list[str]

    def __repr__(self) -> str:
        actions = f", {len(self.actions):,} actions" if self.actions else ""
        return (
            f"<TransitionLog: {len(self.episodes):,} episodes, {sum(map(len, self.episodes)):,} transitions, "
            f"{len(self.states):,} states{actions}>"
        )

    def true_values(self, gamma: float = 1.0) -> Floats:
        """The values of the Markov chain whose chances are the log's frequencies. Batch TD(0) tends to these."""
        from tdneuron.tasks.bellman import Bellman
        from tdneuron.tasks.outcomes import END, tabulate

        left = np.concatenate([each.states[: len(each)] for each in self.episodes])
        reached = np.concatenate([np.append(each.states, END)[1 : len(each) + 1] for each in self.episodes])
        rewards = np.concatenate([each.rewards for each in self.episodes])
        unknown = np.setdiff1d(np.arange(len(self.states)), left)
        outcomes = tabulate(
            1,
            np.ones(len(self.states)),
            np.append(left, unknown),
            1.0,
            np.append(reached, np.full(len(unknown), END)),
            np.append(rewards, np.zeros(len(unknown))),
        )
        values = Bellman(outcomes, checks.number("gamma", gamma, 0, 1)).values(np.ones((len(self.states), 1)))
        return with_vacant(values, np.isin(np.arange(len(values)), unknown))


def read_transitions(source: Any, *, sheet: str | None = None) -> TransitionLog:
    """Read a table file or data frame with the columns episode, state, reward, next_state and terminated.

    `truncated`, `action` and its `behaviour_chance` are optional, and states and actions are any labels.
    If both flags are set, termination wins.
    An episode whose last row has neither is truncated. The log does not say which action
    would have followed a truncation, so such an episode repeats its last one. `sheet` names an Excel workbook's sheet.
    """
    table = read_table(source, COLUMNS, text=("episode", "state", "next_state", "action"), sheet=sheet)
    episode = pd.factorize(labels_in(table, "episode"))[0]
    order = np.argsort(episode, kind="stable")  # rows of parallel environments may be interleaved
    batch, states, actions = transitions_in(
        Sheet(table.cells.iloc[order], table.source, table.unit), episode[order]
    )
    return TransitionLog(unpack(batch, bool(actions))[0], states, actions)


def transitions_in(table: Sheet, episode: Integers) -> tuple[Batch, list[str], list[str]]:
    """One run and its labels of states and actions, from a table in which each `episode`'s rows lie together."""
    rewards, terminated = table.numbers(table.column("reward")), table.flags(table.column("terminated"))
    truncated = table.flags(heading) if (heading := table.find("truncated")) else np.zeros(len(table), bool)

    left, reached = labels_in(table, "state"), labels_in(table, "next_state", may_be_blank=terminated)
    unnamed = terminated & pd.Series(reached).isin(NOT_AVAILABLE).to_numpy()
    numbered, states = _numbered(np.concatenate([left, np.where(unnamed, left, reached)]))
    state, next_state = numbered.reshape(2, -1)
    action, actions = _numbered(labels_in(table, "action")) if table.find("action") else (0 * state, [])
    chance = _chances(table)

    goes_on = np.append(episode[1:] == episode[:-1], False)
    if (early := goes_on & (terminated | truncated)).any():
        raise table.error(
            early.argmax() + 1,
            "its episode has already ended. Number each episode apart, with its rows in order.",
        )
    if (broken := goes_on & (next_state != np.roll(state, -1))).any():
        row = broken.argmax() + 1
        raise table.error(
            row,
            f"state is {left[row]!r}, but the episode's previous row led to {reached[row - 1]!r}. "
            "Put the rows in order, with none missing.",
        )

    # Each episode's last row is followed by one for where it led.
    lasts, is_cut = np.flatnonzero(~goes_on), ~terminated[~goes_on]

    def closed(column: Any, last_values: Any) -> Any:
        return np.insert(column, lasts + 1, last_values)

    is_visit = closed(np.ones(len(table), bool), is_cut)
    batch = Batch(
        row_start=np.append(0, np.cumsum(is_visit)),
        feature=closed(state, next_state[lasts])[is_visit].astype(np.int32),
        level=np.ones(is_visit.sum()),
        reward=closed(rewards, 0.0),
        action=closed(action, action[lasts] * is_cut).astype(np.int32),
        episode_start=np.append(0, lasts + 2 + np.arange(len(lasts))),
        terminated=~is_cut,
        run_start=np.array([0, len(lasts)]),
        n_features=len(states),
        n_actions=len(actions) or 1,
        one_hot=True,
        behaviour_chance=np.empty(0) if chance is None else closed(chance, chance[lasts]),
    )
    return batch, states, actions


def _chances(table: Sheet) -> Floats | None:
    if not (heading := table.find(*CHANCE)):
        return None
    if not table.find("action"):
        raise InputError(
            f"{table.source} has the column {heading!r}, but no column of actions. Add one named action."
        )
    chances = table.numbers(heading)
    if (wrong := (chances <= 0) | (chances > 1)).any():
        raise table.error(
            wrong.argmax(), f"{heading} is {chances[wrong.argmax()]:g}; it must be above 0 and at most 1."
        )
    return chances


def labels_in(table: Sheet, name: str, may_be_blank: Any = False) -> Any:
    labels = table.text(table.column(name))
    if (blank := (labels == "") & ~np.asarray(may_be_blank)).any():
        raise table.error(blank.argmax(), f"{name} is empty. Fill it in, or delete the row.")
    return labels


def _numbered(labels: Any) -> tuple[Any, list[str]]:
    """Each label's place among the distinct ones, with numbers in numerical order."""
    codes, distinct = pd.factorize(labels)
    names = list(distinct)
    # A column of whole numbers with a blank in it is often saved as 4.0, beside 4 in another.
    # Any other spelling, such as 4.1 or 4.00 beside 4.0, shows that the labels are not such numbers.
    endings = {parts[1] for name in names if (parts := re.fullmatch(r"-?\d+([.,]\d+|)", name))}
    if len(endings) == 2 and "" in endings:
        names = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", name) for name in names]

    def natural(name: str) -> tuple[Any, ...]:
        if re.fullmatch(r"-?\d+(\.\d+)?", name):
            return (0, float(name), name)
        return (1, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name)

    place = {name: k for k, name in enumerate(sorted(set(names), key=natural))}
    return np.array([place[name] for name in names])[codes], list(place)
