"""How models, rules, tasks and experience print, and that nothing is told apart by that text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from brian2 import ms

import tdneuron as td
from tdneuron import tasks
from tdneuron.running.descriptions import to_json
from tests.own_rules import AverageReward

NUMBERS = {"alpha": 0.1, "gamma": 0.9, "lam": 0.8}


@dataclass(frozen=True, kw_only=True)
class Noisy(td.PhasicNeuron):
    level: float = 0.0


@pytest.mark.parametrize(
    "call",
    [
        "td.Tabular()",
        "td.PhasicNeuron()",
        "td.ContinuousNeuron(backend='numpy')",
        "td.SpikingNeuron(seed=3, value_cells=20)",
        "Noisy(factored=False, level=0.5)",
        "td.TDLambda(alpha=(0.1, 0.2), gamma=0.9, lam=0.8, trace='dutch')",
        "td.QLearning(alpha=0.1, gamma=0.9)",
        "td.Retrace(alpha=0.1, gamma=0.9, lam=0.8, target=Softmax(temperature=1.0))",
        "td.ContinuousTD(rate=0.3, tau=2.0, tau_z=0.5)",
        "AverageReward(alpha=0.1, gamma=0.9, lam=0.8, beta=0.01)",
        "tasks.Bandit(chances=[0.2, 0.8])",
        "tasks.TwoStep(common=0.8)",
        "tasks.WaterMaze(platform=None)",
        "tasks.PlaceCells(n=9, width=0.1)",
    ],
)
def test_it_prints_as_the_call_that_made_it(call):
    made = eval(call, globals() | {"Softmax": td.Softmax})
    assert repr(made) == call.removeprefix("td.").removeprefix("tasks.")


def test_a_time_keeps_its_unit_and_equations_stay_on_one_line():
    assert repr(td.PhasicNeuron(dwell=50 * ms)) == f"PhasicNeuron(dwell={50 * ms!r})"
    model = td.PhasicNeuron(synapse="dz/dt = -k*z : 1\n   dw/dt = eta*delta*z/2 : 1")
    assert repr(model) == "PhasicNeuron(synapse='dz/dt = -k*z : 1; dw/dt = eta*delta*z/2 : 1')"


def test_a_users_own_repr_is_kept_and_inherited():
    @dataclass(frozen=True, kw_only=True)
    class Named(td.Tabular):
        def __repr__(self):
            return "mine"

    @dataclass(frozen=True, kw_only=True)
    class Derived(Named):
        level: float = 0.0

    assert repr(Named()) == repr(Derived(level=1)) == "mine"


TIME = np.arange(1000) / 10
MAZE = tasks.Gridworld(["S" + "." * 39, *["." * 40] * 28, "." * 39 + "G"])
LOG = pd.DataFrame(
    {"episode": range(500), "state": range(500), "next_state": "", "reward": 1, "terminated": True}
)
LARGE = {
    "30 × 40 map": lambda: MAZE,
    "1,000 × 2 values": lambda: tasks.Bandit(np.full((1000, 2), 0.5)),
    "500 values": lambda: tasks.Bandit(tasks.Drifting([0.5] * 500)),
    "100 rows": lambda: tasks.WaterMaze(cells=np.zeros((100, 2))),
    "98 more": lambda: tasks.Changing(MAZE, dict.fromkeys(range(1, 100), MAZE)),
    "50 states": lambda: tasks.FiniteMDP(np.eye(50), np.zeros(50)),
    "500 episodes, 500 transitions, 500 states": lambda: tasks.read_transitions(LOG),
    "1,000 samples on a track": lambda: tasks.Tracking(TIME, TIME),
    "1,000 samples of 3 features": lambda: td.Stream(time=TIME, features=np.ones((1000, 3))),
    "1000 transitions": lambda: td.Episode(states=range(1000), rewards=TIME),
    "1,000 values: 0, …, 99.9": lambda: td.TDLambda(alpha=TIME, gamma=1, lam=0),
    "LambdaByState(values=<200 values": lambda: td.TDLambda(
        alpha=0, gamma=1, lam=td.LambdaByState([1] * 200)
    ),
}


@pytest.mark.parametrize("size", LARGE)
def test_what_is_large_prints_its_size_on_one_short_line(size):
    text = repr(LARGE[size]())
    assert size in text
    assert len(text) <= 120
    assert "\n" not in text


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        (
            AverageReward(**NUMBERS),
            [
                "delta = reward - mean_reward + gamma * V_next - V_last",
                "z ← gamma * lam * z + x",
                "w ← w + alpha * delta * z",
                "mean_reward ← mean_reward + beta * delta",
                "where mean_reward starts at 0",
            ],
        ),
        (td.WatkinsQLambda(**NUMBERS), ["z ← greedy * gamma * lam * z + x"]),
        (td.Sarsa(alpha=0.1, gamma=1), ["where lam is 0.0"]),
        (
            td.TrueOnlineTD(**NUMBERS),
            [
                "z ← z + (1 - alpha * z·x) * x",
                "w ← w + alpha * delta * z + alpha * (V_last - V_old) * int(not first) * (z - x)",
            ],
        ),
        (
            td.EmphaticTD(**NUMBERS),
            ["z ← gamma * lam * z + (lam + (1.0 - lam) * (1.0 + gamma * followon * int(not first))) * x"],
        ),
        (td.ActorCritic(**NUMBERS, actor_alpha=1), ["θ_a ← θ_a + actor_alpha * delta * y_a"]),
        (td.LambdaReturn(**NUMBERS), ["G = (1 - lam) * Σ lam**(n-1) * G(n)"]),
        (td.ContinuousTD(rate=1, tau=1, tau_z=1), ["dz/dt = (x - z) / tau_z"]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_notebook_shows_a_rules_numbers_and_updates(rule, lines):
    expected = [repr(rule), *lines]
    assert [line for line in rule._repr_markdown_().splitlines() if line in expected] == expected


def test_what_prints_alike_is_still_saved_and_resumed_apart(tmp_path):
    one, other = (td.TDLambda(alpha=[0, *[middle] * 7, 1], gamma=1, lam=0) for middle in (0.25, 0.5))
    assert repr(one) == repr(other)
    assert to_json(one) != to_json(other)
    episode = td.Episode(states=[0], rewards=[1])
    for rule in (one, other):
        result = td.simulate(rule, episode, td.Tabular(), checkpoint=tmp_path)
        np.testing.assert_allclose(result.weights[:, 0], rule.alpha)
