"""The neurons are differential equations, and not the table in disguise."""

import numpy as np
import pytest
from brian2 import second
from scipy.integrate import solve_ivp

import tdneuron as td
from models import doya2000_scipy
from tdneuron.testing import assert_matches_table
from tests.strategies import random_episode

RNG = np.random.default_rng(1)
STATES = [random_episode(RNG, 6, 4), random_episode(RNG, 5, 4, terminated=False), random_episode(RNG, 3, 4)]
DENSE = [random_episode(RNG, 6, 4, "dense", terminated=False), random_episode(RNG, 4, 4, "dense")]
START, DWELL = RNG.normal(size=4), 0.1
both_synapses = pytest.mark.parametrize("factored", [True, False])


def continuous(steps=8, **options):
    return td.ContinuousNeuron(dt=DWELL / steps * second, backend="numpy", **options)


@both_synapses
@pytest.mark.parametrize("episodes", [STATES, DENSE], ids=["states", "dense"])
def test_free_running_equals_the_table_offline(episodes, factored):
    rule = td.TDLambda(alpha=0.3, gamma=[0.05, 0.9, 1], lam=[0, 0.8, 1], update="episode")
    assert assert_matches_table(rule, episodes, continuous(3, factored=factored), START) < 1e-9


@both_synapses
def test_free_running_equals_the_table_online_without_discount(factored):
    rule = td.TDLambda(alpha=0.3, gamma=1, lam=[0, 0.8, 1])
    assert assert_matches_table(rule, STATES, continuous(factored=factored), START) < 1e-9


def test_the_online_gap_is_of_second_order_in_alpha():
    rule = td.TDLambda(alpha=[1e-3, 1e-4], gamma=0.9, lam=[0, 0.8, 1])
    neuron, table = (
        td.simulate(rule, STATES, model, START).weights for model in (continuous(), td.Tabular())
    )
    coarse, fine = abs(neuron - table).max("feature").transpose("alpha", "lam").values
    assert (np.log10(coarse / fine) > 1.8).all()


@both_synapses
def test_free_running_converges_to_scipy_within_dwells(factored):
    gaps = []
    for steps in (4, 16):
        rule = td.TDLambda(alpha=0.5, gamma=0.7, lam=0.8)
        found = td.simulate(rule, STATES, continuous(steps, factored=factored), START, ("w", "z"))
        middle = found.isel(time=slice(steps // 2, None, steps))
        exact = doya2000_scipy.solve(STATES, 0.5, 0.7, 0.8, DWELL, START, middle.time)
        learning = exact.z.any(axis=1)
        np.testing.assert_allclose(middle.z[learning], exact.z[learning], atol=1e-9)
        gaps.append(np.abs(middle.w - exact.w).max())
    assert gaps[1] < gaps[0] / 12
    assert gaps[1] < 1e-4


def phasic_by_scipy(episode, alpha, gamma, lam, leak):
    """w and z in the middle of each dwell, from the equations in docs/model.md."""
    k = -np.log(gamma * lam) / DWELL
    eta = alpha * k / (1 - gamma * lam)
    w, z, delta, middles = START.copy(), np.zeros(4), 0.0, []
    x = np.vstack([np.eye(4)[episode.states], np.zeros(4)])
    for t in range(len(episode) + 1):
        if t:
            delta, z = episode.rewards[t - 1] + gamma * w @ x[t] - w @ x[t - 1], z + x[t - 1]

        def slope(_, state, delta=delta):
            return np.concatenate([eta * delta * state[4:] - leak * state[:4], -k * state[4:]])

        path = solve_ivp(slope, (0, DWELL), [*w, *z], "DOP853", [DWELL / 2, DWELL], rtol=1e-12, atol=1e-14).y
        middles.append(path[:, 0])
        w, z = path[:4, 1], path[4:, 1]
    return np.array(middles), w


LEAKY = "dz/dt = -k*z : 1\ndw/dt = eta*delta*z - w/tau_w : 1"


@pytest.mark.parametrize(
    ("options", "leak"),
    [({}, 0), ({"factored": False}, 0), ({"synapse": LEAKY, "parameters": {"tau_w": 0.5 * second}}, 2)],
    ids=["factored", "clock-driven", "with a decay term"],
)
def test_phasic_follows_its_equations_within_dwells(options, leak):
    model = td.PhasicNeuron(dt=DWELL / 16 * second, backend="numpy", **options)
    found = td.simulate(td.TDLambda(alpha=0.4, gamma=0.9, lam=0.7), STATES[0], model, START, ("w", "z"))
    middles, final = phasic_by_scipy(STATES[0], 0.4, 0.9, 0.7, leak)
    np.testing.assert_allclose(np.hstack([found.w, found.z])[8::16], middles, atol=1e-7 if leak else 1e-10)
    np.testing.assert_allclose(found.weights, final, atol=1e-7 if leak else 1e-10)


def test_a_decay_term_in_the_free_running_synapse():
    synapse = "dz/dt = -k*z + c*x : 1\ndw/dt = eta*delta*z - w/tau_w : 1"
    model = continuous(synapse=synapse, parameters={"tau_w": 2 * second})
    weights = td.simulate(td.TDLambda(alpha=0, gamma=0.9, lam=0.8), STATES[0], model, START).weights
    np.testing.assert_allclose(weights, START * np.exp(-7 * DWELL / 2), rtol=1e-8)
