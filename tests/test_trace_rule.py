"""A user's own rule: on the table, on the neuron, and everywhere that a stock rule goes."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tdneuron as td
from tdneuron import chunks
from tdneuron.testing import assert_matches_table
from tests import textbook
from tests.marks import needs_compiler
from tests.own_rules import AverageReward, ImportanceSampled, Surprised
from tests.strategies import cases, runs_of

TABLE, NEURON = td.Tabular(), td.PhasicNeuron(backend="numpy")
BOTH = pytest.mark.parametrize("model", [TABLE, NEURON], ids=["table", "neuron"])
SETTINGS = {"alpha": 0.1, "gamma": 0.9, "lam": 0.8}
CHAIN = td.Episode(states=[0, 1, 2], rewards=[0, 0, 1])
GRID = {"alpha": [0, 0.1], "gamma": [0.9, 1], "lam": [0, 0.8]}
WORLD = td.tasks.Gridworld(["S..", ".#.", "..G"], step_reward=-0.1, slip=0.2)
CHANCES = np.random.default_rng(0).dirichlet(np.ones(3), 5)


def rule_with(**definition):
    return type("Own", (td.TraceRule,), definition)


@given(case=cases(), etas=st.sampled_from([[0.3], [0, 0.5]]))
def test_the_table_carries_out_the_documented_step(case, etas):
    result = td.simulate(Surprised(**SETTINGS, eta=etas), case.episodes, TABLE, case.weights, "surprise")
    for eta in etas:
        w, surprise, count, surprises = case.weights.copy(), 0.5, 0, []
        for episode in case.episodes:
            x, z = textbook.features(episode), 0
            for t, reward in enumerate(episode.rewards):
                delta = math.tanh(reward) + 0.9 * w @ x[t + 1] - w @ x[t]
                z = 1.1 * math.cos(delta) * 0.72 * z + (1 / (1 + surprise) + 0.5 * (t == 0)) * x[t]
                w += (0.2 / math.sqrt(1 + count) + 0.08 * (delta > 0 and t > 0)) * delta * z
                count += 1
                surprise = min(surprise + eta * (abs(delta) - surprise), count)
                surprises.append(surprise)
        assert_allclose(result.weights.sel(eta=eta), w, atol=1e-10)
        assert_allclose(result.surprise.sel(eta=eta), surprises, atol=1e-10)


OWN = [
    (AverageReward(**GRID, beta=[0.01, 0.2]), "sparse"),
    (Surprised(**GRID, eta=[0, 0.3]), "states"),
    (Surprised(**GRID, trace="dutch"), "dense"),
    (Surprised(alpha=0.1, gamma=0.9, lam=td.LambdaByTime([0.3, 1, 0, 0.7]), trace="replacing"), "binary"),
    (ImportanceSampled(**GRID, target=CHANCES, trace="clearing"), "states"),
    (ImportanceSampled(**GRID, target=td.Softmax([0, 0.5])), "dense"),
    (ImportanceSampled(**GRID, target=td.EpsilonGreedy([0, 0.3]), sigma=[0, 1]), "states"),
]


@pytest.mark.parametrize(("rule", "kind"), OWN, ids=lambda each: getattr(each, "trace", each))
@pytest.mark.parametrize("factored", [True, False])
def test_the_neuron_equals_the_table(rule, kind, factored):
    runs, weights = runs_of(kind, 3 if rule.control else None)
    assert assert_matches_table(rule, runs, replace(NEURON, factored=factored), weights) < 1e-9


@needs_compiler
@pytest.mark.parametrize(
    ("backend", "case"),
    [
        ("standalone", 1),
        *(pytest.param("standalone", k, marks=pytest.mark.slow) for k in (3, 4, 5)),
        pytest.param("cython", 5, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_and_so_when_compiled(backend, case):
    rule, kind = OWN[case]
    runs, weights = runs_of(kind, 3 if rule.control else None)
    assert assert_matches_table(rule, runs, td.PhasicNeuron(backend=backend), weights) < 1e-9


TERMS = st.sampled_from(
    ["a", "b", "a + 0.1", "0.9*b", "tanh(delta)", "b + 0.3*tanh(delta)", "first", "a > b"]
)
CHANGES = st.builds("{} {} {}".format, st.sampled_from("ab"), st.sampled_from(["=", "+=", "*="]), TERMS)


@settings(max_examples=12)
@given(
    parts=st.lists(TERMS, min_size=3, max_size=3),
    after=st.lists(CHANGES, min_size=1, max_size=3),
    slow=st.booleans(),
)
@example(parts=["a", "a", "a"], after=["b = a", "a += 0.1"], slow=False)
@example(parts=["1", "1", "alpha*a"], after=["a += 0.1"], slow=True)
def test_any_rule_is_the_same_on_both(parts, after, slow):
    """A slow variable in the error cell, which only looks on, makes it ask the rule again at every time step."""
    texts = {"keep": parts[0], "rise": parts[1], "rate": f"0.01*({parts[2]})", "after": "; ".join(after)}
    rule = rule_with(state={"a": 0.5, "b": 0.2}, error="reward - b + gamma*V_next - V_last", **texts)(
        **SETTINGS
    )
    model = (
        replace(NEURON, error_cell=f"{NEURON.error_cell}\ndseen/dt = delta/second : 1") if slow else NEURON
    )
    assert assert_matches_table(rule, [td.Episode(states=[0, 1], rewards=[0.5, 1])] * 2, model, 0.3) < 1e-9


FUNCTIONS = {
    **{f"{name}(reward)": getattr(math, name) for name in ("exp", "expm1", "floor", "ceil", "sin", "cos")},
    **{f"{name}(reward)": getattr(math, name) for name in ("tan", "sinh", "cosh", "tanh")},
    "log(2 + reward) + 2*log10(2 + reward)": lambda r: math.log(2 + r) + 2 * math.log10(2 + r),
    "log1p(abs(reward)) + 2*sqrt(abs(reward))": lambda r: math.log1p(abs(r)) + 2 * abs(r) ** 0.5,
    "arcsin(reward/3) + 2*arccos(reward/3)": lambda r: math.asin(r / 3) + 2 * math.acos(r / 3),
    "arctan(reward)": math.atan,
    "int(reward > 0)*log(abs(reward)) < 0": lambda r: 0 < r < 1,
    "exprel(reward) + exprel(0*reward)": lambda r: math.expm1(r) / r + 1,
    "clip(sign(reward), -0.5, inf)": lambda r: 1 if r > 0 else -0.5,
    "clip(reward > 0, 0.25, inf)": lambda r: 1 if r > 0 else 0.25,
    "1/int(2*reward + 9)": lambda r: 1 / int(2 * r + 9),
    "reward % 0.7 + reward // 0.7": lambda r: r % 0.7 + r // 0.7,
    "-reward**2 + 2**-reward*pi": lambda r: -(r**2) + 2**-r * math.pi,
    "(reward >= 0.5) + (reward != 0.5 or False) - (not reward)": lambda r: (r >= 0.5) + (r != 0.5),
}


@pytest.mark.parametrize(
    "model",
    [
        TABLE,
        NEURON,
        pytest.param(td.PhasicNeuron(backend="standalone"), marks=[needs_compiler, pytest.mark.slow]),
    ],
    ids=["table", "neuron", "standalone"],
)
@pytest.mark.parametrize("alpha", [0.1, [0.1, 0.2]], ids=["alone", "in lanes"])
def test_functions_and_operators_mean_what_they_do_in_python(model, alpha):
    names, rewards = [f"f{k}" for k in range(len(FUNCTIONS))], [-1.3, 0.5, 2.2]
    after = "\n".join(f"{name} = {text}" for name, text in zip(names, FUNCTIONS, strict=True))
    rule = rule_with(state=dict.fromkeys(names, 0), after=after)(**SETTINGS | {"alpha": alpha})
    result = td.simulate(rule, td.Episode(states=[0, 1, 2], rewards=rewards), model, record=names)
    for name, (text, function) in zip(names, FUNCTIONS.items(), strict=True):
        assert_allclose(
            np.atleast_2d(result[name])[-1], list(map(function, rewards)), atol=1e-12, err_msg=text
        )


@BOTH
def test_a_subclass_of_a_stock_rule_runs_its_own_expressions(model):
    class Doubled(td.TDLambda):
        rate = "2*alpha"

    assert_allclose(td.simulate(Doubled(**SETTINGS), CHAIN, model).weights, [0.2 * 0.72**2, 0.2 * 0.72, 0.2])


@pytest.mark.parametrize("neuron", [td.ContinuousNeuron, td.SpikingNeuron])
def test_a_model_goes_by_what_a_rule_says_and_not_by_its_class(neuron):
    restated = rule_with(error="V_next*gamma - V_last + reward")(**SETTINGS)
    ours, stock = (
        td.simulate(each, CHAIN, neuron(backend="numpy")) for each in (restated, td.TDLambda(**SETTINGS))
    )
    assert_allclose(ours.weights, stock.weights)
    with pytest.raises(td.InputError, match=r"cannot run this AverageReward.*Use Tabular or PhasicNeuron"):
        td.simulate(AverageReward(**SETTINGS), CHAIN, neuron())


@BOTH
def test_interventions_come_before_the_rest_of_a_rule(model):
    episode = td.Episode(
        states=[0, 1], rewards=[1, 1], error_gain=[0, 1], error_offset=[3, 0], plasticity=[1, 0]
    )
    average = td.simulate(
        AverageReward(**SETTINGS, beta=0.5), episode, model, record=["td_error", "mean_reward"]
    )
    assert_allclose(average.td_error, [3, -0.5])
    assert_allclose(average.mean_reward, [1.5, 1.25])
    assert_allclose(average.weights, [0.3, 0], atol=1e-15)
    clipped = td.simulate(td.AsymmetricTD(**SETTINGS, error_range=(-1, 2)), episode, model, record="td_error")
    assert_allclose(clipped.td_error, [2, 1])


@BOTH
@pytest.mark.parametrize("rule", [td.AverageRewardTD(**SETTINGS), td.PearceHall(**SETTINGS)])
def test_a_probe_teaches_a_stock_rules_state_nothing(rule, model):
    ((name, first),) = rule.state.items()
    probe = td.Episode(states=[0, 0], rewards=[3, 3], plasticity=[0, 1])
    during, later = td.simulate(rule, probe, model, record=name)[name].values
    assert during == first < later


def test_a_rule_builds_on_an_error_cell_of_ones_own_where_it_can():
    hungry = replace(NEURON, error_cell="delta = 2*reward + gamma*V_next - V_last : 1")
    episode = td.Episode(states=[0, 1], rewards=[1, 1])
    result = td.simulate(AverageReward(**SETTINGS, beta=0.5), episode, hungry, record="td_error")
    assert_allclose(result.td_error, [2, 2 - 1])
    with pytest.raises(td.InputError, match="the rule's error has no such terms"):
        td.simulate(Surprised(**SETTINGS), episode, hungry)


@pytest.mark.parametrize(
    "target", [None, td.Softmax(0.5), np.full((9, 4), 0.25)], ids=["own", "softmax", "table"]
)
def test_it_acts_alike_on_both_and_replays(target):
    class Counting(ImportanceSampled):
        state = {"count": 0}
        after = "count += 1"

    rule, policy = Counting(**SETTINGS | {"lam": 0.3}, target=target), td.EpsilonGreedy([0.5, 0.9])
    options = {"runs": 2, "seed": 1, "max_steps": 12, "record": ["episodes", "count"], "policy": policy}
    neuron, table = (td.act(rule, WORLD, model, 4, **options) for model in (NEURON, TABLE))
    assert_allclose(neuron.weights, table.weights, atol=1e-9)
    for result in (neuron, table):
        assert_allclose(result["count"], table.steps.cumsum("episode"))
    one = table.sel(run=1, epsilon=0.9)
    replayed = replace(rule, target=td.EpsilonGreedy(0.9)) if target is None else rule
    assert_allclose(td.simulate(replayed, td.played(one), TABLE).weights, one.weights, atol=1e-9)


@BOTH
def test_its_fields_can_be_swept(model):
    over = {"beta": [0, 0.5], "trace": ["accumulating", "dutch"]}
    episode = td.Episode(states=[0], rewards=[2])
    result = td.sweep(AverageReward(**SETTINGS), episode, model, over, record="mean_reward", progress=False)
    assert_allclose(result.mean_reward.squeeze().transpose("trace", "beta"), [[0, 1], [0, 1]])


@BOTH
def test_it_predicts_in_the_lab(model):
    experiment = td.lab.design("+", reward_at=0.1, cue_at=0, trial_length=0.3)
    rule = AverageReward(alpha=0, gamma=1, lam=0, beta=0.5)
    signals = td.lab.predict(experiment, rule, td.lab.Context(), model, record="mean_reward").signals
    assert_allclose(signals.td_error, [0, 1, -0.5])
    assert_allclose(signals.mean_reward, [0, 0.5, 0.25])


def test_a_class_from_a_script_reaches_other_processes(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Local(td.TraceRule):
        scale: float = td.parameter(2.0, low=0)
        rate = "scale*alpha"

    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    result = td.simulate(Local(**SETTINGS, scale=[1, 3]), CHAIN, NEURON, workers=2)
    assert_allclose(result.weights[:, 2], [0.1, 0.3])


@pytest.mark.parametrize("case", range(len(OWN)))
def test_it_repeats_from_its_result(case):
    rule, kind = OWN[case]
    runs, weights = runs_of(kind, 3 if rule.control else None)
    result = td.simulate(rule, runs, TABLE, weights, list(rule.state))
    xr.testing.assert_equal(td.repeat(td.repeat(result)), result)


def test_it_repeats_in_a_process_that_lacks_its_class(tmp_path):
    class TDLambda(td.AsymmetricTD):  # a stock rule's name, too
        boost = 3
        rise = "boost"

    td.save(td.simulate(TDLambda(**SETTINGS, error_range=(-1, 0.5)), CHAIN, TABLE), tmp_path / "own.nc")
    code = "import tdneuron as td; print(td.repeat(td.load('own.nc')).weights[2].item())"
    assert float(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) == pytest.approx(0.15)


@pytest.mark.parametrize("where", ["error", "after", "field", "name"])
def test_saved_text_is_never_run_as_python(where, tmp_path):
    result, code = (
        td.simulate(AverageReward(**SETTINGS), CHAIN, TABLE),
        f"open({str(tmp_path / 'ran')!r}, 'w')",
    )
    saved = json.loads(result.attrs["rule"])
    if where == "name":
        saved["name"] = code
    else:
        saved["arguments" if where == "field" else "definition"].append(
            [code, 1] if where == "field" else [where, code]
        )
    td.save(result.assign_attrs(rule=json.dumps(saved)), tmp_path / "edited.nc")
    with pytest.raises(td.InputError):
        td.repeat(td.load(tmp_path / "edited.nc"))
    assert not (tmp_path / "ran").exists()


@BOTH
def test_a_rule_may_change_the_unit_of_reward_and_may_diverge(model):
    rule = rule_with(error="1e6*reward + gamma*V_next - V_last")(alpha=1, gamma=0, lam=0)
    assert_allclose(td.simulate(rule, CHAIN, model).weights, [0, 0, 1e6])
    with pytest.raises(td.DivergenceError):
        td.simulate(rule_with(rate="log(delta)")(**SETTINGS), CHAIN, model)


@pytest.mark.parametrize(
    "definition",
    [
        {"state": {"size": 1}, "error": "reward/size + gamma*V_next - V_last", "after": "size = abs(reward)"},
        {"error": "reward + first + gamma*V_next - V_last"},
    ],
)
def test_errors_far_above_small_rewards_raise_no_alarm(definition):
    episodes = [td.Episode(states=[0], rewards=[1e-6])] * 2
    weights = td.simulate(rule_with(**definition)(alpha=1, gamma=0, lam=0), episodes, TABLE).weights
    assert_allclose(weights, [1], rtol=1e-5)


MISTAKES = {
    "uses rewrd.*Did you mean reward": {"error": "rewrd - V_last"},
    "error uses delta": {"error": "delta"},
    "Only a rule with control = True": {"keep": "greedy"},
    "one number for all synapses": {"rate": "alpha*z"},
    "after changes total, which is not in its state": {"after": "total = delta"},
    "not an assignment": {"after": "delta > 0"},
    "In Own.keep: .* cannot be read": {"keep": "1 +"},
    r"clip\(a, b, inf\)": {"keep": "max(delta, 0)"},
    "has no seed": {"rise": "rand()"},
    "There is no if": {"rise": "1 if first else 2"},
    "not arithmetic": {"rise": "reward.real"},
    "two numbers at a time": {"rise": "0 < reward < 1"},
    "clip takes 3": {"rise": "clip(reward, 0)"},
    "must be text": {"error": lambda self: 0},
    "defines eror.*Did you mean error": {"eror": "reward"},
    "No model calls Own.learn": {"learn": lambda self: 0},
    "trace is a field, so it needs its type": {"trace": "dutch"},
    "state must be a dict": {"state": ["total"]},
    "state has reward": {"state": {"reward": 0}},
    "cannot use the name 'β'": {"state": {"β": 0}},
    "give it the field `target": {"control": True, "keep": "target_chance"},
    "both error_gain and error_offset": {"error": "error_gain*reward"},
    "has a part of that name": {"rise": "target"},
    "has as a method": {"__annotations__": {"parameters": float}},
    "acts after its update": {"control": True, "acts_after_update": True},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_as_the_class_is_made(message):
    with pytest.raises(td.InputError, match=message):
        rule_with(**MISTAKES[message])


class Undecorated(td.TraceRule):
    beta: float = 0.5
    rate = "beta"


@dataclass(frozen=True, kw_only=True)
class Unused(td.TDLambda):
    beta: float = 0.5


@dataclass(frozen=True, kw_only=True)
class Unknown(td.Rule):
    pass


@dataclass(frozen=True, kw_only=True)
class Misspelt(td.TraceRule):
    eror: str = "reward"


@dataclass(frozen=True, kw_only=True)
class Unchecked(td.TraceRule):
    def __post_init__(self):
        pass


@dataclass(frozen=True, kw_only=True)
class Timed(td.TDLambda):
    tau: float = 2.0
    doubled: bool = False

    speed = property(lambda self: 1 / self.tau)
    rate = "alpha*speed*(1 + doubled)"


def test_a_sweep_over_any_of_its_fields_repeats():
    over = {"tau": [1, 2], "doubled": [False, True], "update": ["step", "episode"]}
    result = td.sweep(Timed(**SETTINGS), CHAIN, TABLE, over, progress=False)
    assert_allclose(result.weights.sel(feature=2, update="step"), [[0.1, 0.2], [0.05, 0.1]])
    xr.testing.assert_equal(td.repeat(td.repeat(result)), result)
    xr.testing.assert_allclose(td.repeat(result, model=NEURON), result)


ACTED = td.Episode(states=[0], actions=[0], rewards=[1])
MISUSES = {
    "put @dataclass": lambda: Undecorated(**SETTINGS),
    "beta, which no expression uses": lambda: Unused(**SETTINGS),
    "has eror, which no expression uses. Did you mean error": lambda: Misspelt(**SETTINGS),
    "has kep, which no expression uses. Did you mean keep": lambda: rule_with(kep=0)(**SETTINGS),
    "must call super": lambda: td.simulate(Unchecked(**SETTINGS), CHAIN, TABLE),
    "write this property as an expression": lambda: Timed(**SETTINGS, tau=[1, 2]),
    "has dopamine, which a prediction uses": lambda: td.lab.predict(
        td.lab.design("A+"), rule_with(state={"dopamine": 0})(**SETTINGS), record="dopamine"
    ),
    "beta must be a finite number": lambda: AverageReward(**SETTINGS, beta="fast"),
    "eta must be a finite number from 0 to 1": lambda: td.PearceHall(**SETTINGS, eta=[0.5, 2]),
    "must extend TraceRule": lambda: td.simulate(Unknown(alpha=1, gamma=1), CHAIN, TABLE),
    "runs only a TraceRule": lambda: td.simulate(Unknown(alpha=1, gamma=1), CHAIN, NEURON),
    "has value, which a result uses": lambda: td.simulate(
        rule_with(state={"value": 0})(**SETTINGS), CHAIN, TABLE
    ),
    "needs its target policy": lambda: td.simulate(td.TreeBackup(**SETTINGS), ACTED, TABLE),
    "behaviour_chances": lambda: td.simulate(td.Retrace(**SETTINGS, target=[0]), ACTED, TABLE),
    r"target\[0\] sums to 0.5": lambda: td.simulate(td.TreeBackup(**SETTINGS, target=[[0.5]]), ACTED, TABLE),
    "above 0 and at most 1": lambda: replace(ACTED, behaviour_chances=[0]),
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_misuse_is_refused(message):
    with pytest.raises(td.InputError, match=message):
        MISUSES[message]()


def test_a_field_may_be_fixed():
    @dataclass(frozen=True, kw_only=True)
    class Fixed(td.TraceRule):
        lam: float = field(default=0.5, init=False)

    result = td.simulate(Fixed(alpha=1, gamma=1), CHAIN, TABLE)
    assert_allclose(td.repeat(result).weights, [0.25, 0.5, 1])


def test_a_log_carries_the_behaviour_policys_chances():
    rows = {
        "episode": 0,
        "state": [0, 1],
        "action": [0, 1],
        "reward": [0, 1],
        "next_state": [1, 2],
        "terminated": [0, 1],
    }
    log = td.tasks.read_transitions(rows | {"Behavior Chance": [0.5, 0.8]})
    rule = td.Retrace(alpha=1, gamma=1, lam=1, target=[[0.5, 0.5], [0.6, 0.4], [1, 0]])
    assert td.simulate(rule, log.episodes, TABLE).weights[0, 0] == pytest.approx(0.4 / 0.8)
    with pytest.raises(td.InputError, match="at most 1"):
        td.tasks.read_transitions(rows | {"behaviour_chance": [50, 80]})


def test_a_field_given_to_an_undecorated_rule_names_the_decorator():
    class Undecorated(td.TraceRule):
        beta: float = 2.0
        rate = "alpha*beta"

    with pytest.raises(td.InputError, match="@dataclass"):
        Undecorated(alpha=0.1, gamma=1, lam=0, beta=3)
