"""How likely a rule makes logged choices, for many pairs of a run and a setting at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdneuron.backends.jit import inlined, kernel
from tdneuron.checks import Floats, Integers
from tdneuron.tabular.arrays import Rows, features_between, features_of
from tdneuron.tabular.backward import Actor, Learner, Survey, end_episode, learn, start_run, weigh_preferences
from tdneuron.tabular.learners import LearnerMaker
from tdneuron.tabular.replay import choices_due, transition_at
from tdneuron.tabular.table import Table, read_value, release, set_weights

LARGEST_LEAD = 200.0  # of one logit over another, below which odds cannot overflow


class Offers(NamedTuple):
    """For each row of a batch."""

    available: Any  # (row, action)
    repeated: Any  # the action that stickiness favours, or -1
    fold: Any


class Settings(NamedTuple):
    """Each has a row for each pair."""

    run: Integers
    registers: Floats
    gamma: Floats
    lam: Floats
    tie_share: Floats
    target_randomness: Floats
    actor_alpha: Floats
    temperature: Floats
    stickiness: Floats
    initial_weight: Floats


class Room(NamedTuple):
    weights: Floats  # for each entry
    products: Floats  # for each fold
    chances: Floats  # of the action in each row, by the last pair that met it


def settings_of(runs: Integers, learners: LearnerMaker, values: dict[str, Floats]) -> Settings:
    columns = (
        learners.registers.T,
        learners.gamma,
        learners.lam,
        learners.tie_share,
        learners.randomness,
        learners.numbers.get("actor_alpha", learners.gamma),
        *(values[name] for name in Settings._fields[-3:]),
    )
    return Settings(np.array(runs, np.int64), *(np.array(each, float, order="C") for each in columns))


@kernel
def score(
    table: Table,
    template: Learner,
    rows: Rows,
    lam_of_row: Floats,
    offers: Offers,
    base: Floats,
    shifted: Floats,
    settings: Settings,
    room: Room,
    out: Floats,
) -> None:
    """Add the log likelihood of each pair's choices in each fold to `out`.

    A pair's weights start at `base`, plus its initial weight in the entries that are `shifted`.
    """
    for pair in range(len(out)):
        learner, run, totals = _at(template, settings, pair), settings.run[pair], out[pair]
        lam, stickiness, beta = settings.lam[pair], settings.stickiness[pair], 1 / settings.temperature[pair]
        for i in range(len(base)):
            room.weights[i] = base[i] + shifted[i] * settings.initial_weight[pair]
        set_weights(table, room.weights)
        start_run(learner)
        for episode in range(rows.run_start[run], rows.run_start[run + 1]):
            first, closing = rows.episode_start[episode], rows.episode_start[episode + 1] - 1
            x = features_of(rows, np.uint64(first))
            for row in range(first, closing):
                for due in choices_due(learner, row, first, closing):
                    t = np.uint64(due)
                    odds, aside = _odds(table, rows, offers, t, beta, stickiness)
                    fold = np.uint64(offers.fold[t])
                    room.chances[t] = math.exp(-min(aside, 500.0)) / odds if aside else 1 / odds
                    room.products[fold] *= odds  # since a log for each choice would be slow
                    if aside or room.products[fold] > 1e200:
                        totals[fold] -= aside
                        _take_log(room, totals, fold)
                now = transition_at(rows, row, first, x, room.chances[np.uint64(row)], lam, lam_of_row)
                weigh_preferences(table, learner.actor, x)
                learn(table, learner, now)
                x = now.next_x
            end_episode(table)
            if table.offline:
                release(table, features_between(rows, first, closing))
        for each in range(len(totals)):
            _take_log(room, totals, each)


@inlined
def _odds(
    table: Table, rows: Rows, offers: Offers, row: int, beta: float, stickiness: float
) -> tuple[float, float]:
    """1 over the softmax's chance of the action in this row, as a number and the log of a factor that is set aside."""
    x, taken, repeated = features_of(rows, row), np.int64(rows.action[row]), offers.repeated[row]
    own = beta * read_value(table, x, taken) + stickiness * (taken == repeated)
    odds, aside, n_actions = 1.0, 0.0, offers.available.shape[1]
    for k in range(1, n_actions):
        action = taken + k - n_actions * (taken + k >= n_actions)
        if offers.available[row, np.uint64(action)]:
            lead = beta * read_value(table, x, action) + stickiness * (action == repeated) - own - aside
            if lead > LARGEST_LEAD:
                odds, aside, lead = odds * math.exp(-lead), aside + lead, 0.0
            odds += math.exp(lead)
    return odds, aside


@inlined
def _take_log(room: Room, totals: Floats, fold: int) -> None:
    totals[fold] -= math.log(room.products[fold])
    room.products[fold] = 1.0


@inlined
def _at(learner: Learner, settings: Settings, pair: int) -> Learner:
    return Learner(
        1,
        learner.rule,
        learner.registers,
        settings.registers[pair],
        settings.gamma[pair],
        learner.trace,
        learner.corrects,
        learner.acts_after_update,
        _survey_at(learner.survey, settings.target_randomness[pair]),
        _actor_at(learner.actor, settings.actor_alpha[pair]),
        settings.tie_share[pair],
    )


@inlined
def _survey_at(survey: Survey | None, randomness: float) -> Survey | None:
    if survey is None:
        return None
    has_target, target, softmax, _, values, chances, verdicts = survey
    return Survey(has_target, target, softmax, randomness, values, chances, verdicts)


@inlined
def _actor_at(actor: Actor | None, alpha: float) -> Actor | None:
    return None if actor is None else Actor(alpha, actor.chances)
