"""How likely a rule makes logged choices, for many pairs of a run and a setting at once.

Where the rule allows, neighbouring pairs that share their run are the lanes of one table.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tdneuron.backends.jit import inlined, kernel
from tdneuron.batch import Batch
from tdneuron.checks import Floats, Integers
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tabular.arrays import Rows, features_between, features_of, rows_of
from tdneuron.tabular.backward import Actor, Learner, Survey, end_episode, learn, start_run, weigh_preferences
from tdneuron.tabular.lanes import at_least, exp, get, lane, largest, like, put, zeros
from tdneuron.tabular.learners import LearnerMaker, may_differ_in_decay
from tdneuron.tabular.replay import MAX_WIDE_ENTRIES, choices_due, transition_at
from tdneuron.tabular.table import Number, Table, new_table, read_value, release, set_weights

LARGEST_LEAD = 200.0  # of one logit over another, below which odds cannot overflow
# A setting's numbers. Its first registers follow.
GAMMA, LAM, TIE_SHARE, RANDOMNESS, ACTOR_ALPHA, BETA, STICKINESS, INITIAL_WEIGHT, REGISTERS = range(9)


class Offers(NamedTuple):
    """For each row of a batch."""

    available: Any  # (row, action)
    repeated: Any  # the action that stickiness favours, or -1
    fold: Any


class Room(NamedTuple):
    """The first four have a lane for each pair in hand."""

    numbers: Floats
    weights: Floats  # for each entry
    products: Floats  # for each fold: of the odds whose log has yet to be taken
    asides: Floats  # for each fold
    numbers_by_lane: Floats  # a view with two dimensions, even if there is one lane
    chances: Floats  # of the action in each row, in the first lane


class Scorer:
    """A pair's weights start at `base`, plus its initial weight in the entries that are `shifted`."""

    def __init__(
        self,
        rule: TraceRule,
        settings: dict[str, Floats],
        batch: Batch,
        offers: Offers,
        base: Floats,
        shifted: Floats,
    ) -> None:
        self.rule, self.batch, self.offers, self.base, self.shifted = rule, batch, offers, base, shifted
        self.wide = may_differ_in_decay(rule) and base.size <= MAX_WIDE_ENTRIES
        self.learners = made = LearnerMaker(rule, settings, base.shape, bool(batch.interventions), self.wide)
        of_rule = (
            made.gamma,
            made.lam,
            made.tie_share,
            made.randomness,
            made.numbers.get("actor_alpha", made.lam),
        )
        of_choice = (1 / settings["temperature"], settings["stickiness"], settings["initial_weight"])
        self.numbers = np.column_stack([*of_rule, *of_choice, *made.registers])

    def fill(self, out: Floats, runs: Integers, pairs: slice) -> Floats:
        """Put these pairs' log likelihoods in `out`, shaped (pair, fold). Gives the chance of each row's action."""
        rule, batch, base, wide = self.rule, self.batch, self.base, self.wide
        numbers, weights, products, asides = (
            zeros(length, wide) for length in (self.numbers.shape[1], base.size, out.shape[1], out.shape[1])
        )
        room = Room(
            numbers, weights, products, asides, numbers.reshape(len(numbers), -1), np.ones(len(batch.reward))
        )
        _score(
            new_table(batch.n_features, base.shape[1], rule.formulas.offline, wide, own_decay=wide),
            self.learners[0:1]._replace(first_registers=numbers[REGISTERS:]),
            rows_of(batch),
            batch.variable_lambda(rule),
            self.offers,
            (base.ravel(), self.shifted.ravel()),
            np.array(runs[pairs], np.int64),
            self.numbers[pairs],
            room,
            out[pairs],
        )
        return room.chances


@kernel
def _score(
    table: Table,
    template: Learner,
    rows: Rows,
    lam_of_row: Floats,
    offers: Offers,
    first_weights: tuple[Floats, Floats],
    runs: Integers,
    numbers: Floats,
    room: Room,
    out: Floats,
) -> None:
    (base, shifted), pair = first_weights, 0
    while pair < len(runs):
        n_lanes = _load(room, runs, numbers, pair)
        learner, lam = _at(template, room.numbers), get(room.numbers, LAM)
        for i in range(len(base)):
            put(room.weights, i, base[i] + shifted[i] * get(room.numbers, INITIAL_WEIGHT))
        set_weights(table, room.weights)
        start_run(learner)
        for episode in range(rows.run_start[runs[pair]], rows.run_start[runs[pair] + 1]):
            first, closing = rows.episode_start[episode], rows.episode_start[episode + 1] - 1
            x = features_of(rows, np.uint64(first))
            for row in range(first, closing):
                for due in choices_due(learner, row, first, closing):
                    fold = np.uint64(offers.fold[np.uint64(due)])
                    product = get(room.products, fold) * _odds(table, rows, offers, np.uint64(due), room)
                    put(room.products, fold, product)  # since a log for each choice would be slow
                    if largest(product) > 1e200:
                        _take_logs(room, fold, out, pair, n_lanes)
                now = transition_at(rows, row, first, x, room.chances[np.uint64(row)], lam, lam_of_row)
                weigh_preferences(table, learner.actor, x)
                learn(table, learner, now)
                x = now.next_x
            end_episode(table)
            if table.offline:
                release(table, features_between(rows, first, closing))
        for each in range(out.shape[1]):
            _take_logs(room, each, out, pair, n_lanes)
        pair += n_lanes


@inlined
def _load(room: Room, runs: Integers, numbers: Floats, pair: int) -> int:
    """Give the lanes to this pair and to those after it that share its run. Spare lanes repeat the last."""
    last = pair
    for k in range(room.numbers_by_lane.shape[1]):
        last += k > 0 and last + 1 < len(runs) and runs[last + 1] == runs[pair]
        for n in range(numbers.shape[1]):
            room.numbers_by_lane[n, k] = numbers[last, n]
    for fold in range(len(room.products)):
        put(room.products, fold, 1.0)
    return last + 1 - pair


@inlined
def _odds(table: Table, rows: Rows, offers: Offers, row: int, room: Room) -> Number:
    """1 over the softmax's chance of the action in this row. If that is huge, the log of a factor is set aside."""
    x, taken, repeated = features_of(rows, row), np.int64(rows.action[row]), offers.repeated[row]
    beta, stickiness, n_actions = (
        get(room.numbers, BETA),
        get(room.numbers, STICKINESS),
        offers.available.shape[1],
    )
    level = beta * read_value(table, x, taken) + stickiness * (taken == repeated)
    odds, unscaled = like(room.numbers, 1.0), 1.0
    for k in range(1, n_actions):
        action = taken + k - n_actions * (taken + k >= n_actions)
        if offers.available[row, np.uint64(action)]:
            logit = beta * read_value(table, x, action) + stickiness * (action == repeated)
            if largest(at_least(logit - level, 0.0)) > LARGEST_LEAD:
                aside = at_least(logit - level, 0.0)
                shrink = exp(at_least(0.0 - aside, -700.0))
                odds, level, unscaled = odds * shrink, level + aside, unscaled * lane(shrink, 0)
                put(room.asides, offers.fold[row], get(room.asides, offers.fold[row]) + aside)
            odds += exp(at_least(logit - level, -LARGEST_LEAD))
    room.chances[row] = max(unscaled / lane(odds, 0), 1e-300)
    return odds


@inlined
def _take_logs(room: Room, fold: int, out: Floats, pair: int, n_lanes: int) -> None:
    for k in range(n_lanes):
        out[pair + k, fold] -= math.log(lane(get(room.products, fold), k)) + lane(get(room.asides, fold), k)
    put(room.products, fold, 1.0)
    put(room.asides, fold, 0.0)


@inlined
def _at(learner: Learner, numbers: Floats) -> Learner:
    return Learner(
        learner.n_lanes,
        learner.rule,
        learner.registers,
        learner.first_registers,
        get(numbers, GAMMA),
        learner.trace,
        learner.corrects,
        learner.acts_after_update,
        _survey_at(learner.survey, lane(get(numbers, RANDOMNESS), 0)),
        _actor_at(learner.actor, lane(get(numbers, ACTOR_ALPHA), 0)),
        lane(get(numbers, TIE_SHARE), 0),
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
