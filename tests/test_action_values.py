"""`record="action_values"` gives the values on which each choice was made."""

import numpy as np
import pytest
from scipy.special import softmax

import tdneuron as td

NEURON = td.PhasicNeuron(backend="numpy")
NUMBERS = {"alpha": 0.5, "gamma": 0.9}
RULES = [
    td.SarsaLambda(**NUMBERS, lam=0.8),
    td.QLearning(**NUMBERS),
    td.TrueOnlineSarsa(**NUMBERS, lam=0.8),
    td.ActorCritic(**NUMBERS, lam=0.8, actor_alpha=0.7),
]
# Walking into a wall returns to the same state, so it matters whether a choice comes before or after the update.
CORRIDOR = td.tasks.Gridworld("S.G", step_reward=-0.3)


@pytest.mark.parametrize("model", [td.Tabular(), NEURON], ids=["table", "neuron"])
@pytest.mark.parametrize(("rule", "second"), [(td.Sarsa(**NUMBERS), 0.0), (td.QLearning(**NUMBERS), 0.5)])
def test_sarsa_chooses_before_its_update_and_q_learning_after(rule, second, model):
    episode = td.Episode(states=[0, 0], actions=[0, 1], rewards=[1, 2])
    found = td.simulate(rule, [episode, episode], model, record="action_values").action_values
    np.testing.assert_allclose(found[:3], [[0, 0], [second, 0], [0.5, 1]], atol=1e-12)


@pytest.mark.parametrize("model", [td.Tabular(), NEURON], ids=["table", "neuron"])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)
def test_their_softmax_is_the_chance_with_which_each_action_was_taken(rule, model):
    options = {"policy": td.Softmax(1.0), "runs": 2, "seed": 1, "max_steps": 6}
    acted = td.act(rule, CORRIDOR, model, 4, record=["episodes", "action_values"], **options)
    assert acted.action_values.dims == ("run", "transition", "action")
    runs = [td.played(acted.isel(run=run)) for run in range(2)]
    replayed = td.simulate(rule, runs, model, record="action_values")
    np.testing.assert_allclose(replayed.action_values, acted.action_values, atol=1e-9)
    for values, episodes in zip(acted.action_values.values, runs, strict=True):
        taken = np.concatenate([each.actions[: len(each)] for each in episodes])
        chances = np.concatenate([each.behaviour_chances[: len(each)] for each in episodes])
        np.testing.assert_allclose(softmax(values, axis=1)[np.arange(len(taken)), taken], chances, atol=1e-9)
        assert np.isnan(values[len(taken) :]).all()


def test_each_setting_of_a_sweep_has_its_own():
    episodes = CORRIDOR.sample(3, seed=0)
    swept = td.SarsaLambda(alpha=[0.1, 0.3, 0.5], gamma=0.9, lam=0.8)
    found = td.simulate(swept, episodes, td.Tabular(), record="action_values").action_values
    alone = td.simulate(RULES[0], episodes, td.Tabular(), record="action_values").action_values
    np.testing.assert_allclose(found.sel(alpha=0.5), alone, atol=1e-12)


def test_they_are_refused_where_there_are_none():
    with pytest.raises(td.InputError, match="action_values"):
        td.simulate(
            td.TDLambda(**NUMBERS, lam=0), CORRIDOR.sample(1, seed=0), td.Tabular(), record="action_values"
        )
    with pytest.raises(td.InputError, match="action_values"):
        td.act(RULES[3], CORRIDOR, td.SpikingNeuron(), 1, record="action_values")
