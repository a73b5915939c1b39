"""The fit's linear algebra, against the same model written out as one dense least-squares problem."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from tdneuron import lab
from tdneuron.lab.fitting import predictors
from tdneuron.lab.fitting.lagged import layout
from tdneuron.lab.fitting.observed import Observed
from tdneuron.lab.fitting.regression import Priors, Regression
from tdneuron.lab.fitting.space import Signals, Space

LAGS = range(-2, 3)


class Given(lab.Theory):
    def signal(self, experiment):
        return np.cos(np.arange(len(experiment)) ** 2)


def shifted(values, lag, day):
    """`values` as they were `lag` steps before, on the same day."""
    source = np.arange(len(values)) - lag
    inside = source.clip(0, len(values) - 1)
    return values[inside] * (source == inside) * (day[inside] == day)


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_the_residual_is_that_of_the_dense_problem(seed):
    rng = np.random.default_rng(seed)
    logs = [lab.Events(np.append(rng.uniform(0, 90, 40), 90), ["lick"] * 41) for _ in range(3)]
    experiment = lab.Experiment(logs, reward=[], step=0.25, tail=0)
    times = np.arange(0.1, 90.2, 0.25)
    recordings = [
        lab.Recording(times, np.where(rng.random(361) < 0.1, np.nan, rng.normal(size=361))) for _ in logs
    ]
    observed = Observed.of(experiment, [recordings[0], None, recordings[2]])
    control, terms = rng.normal(size=len(observed)), 0.3 * rng.normal(size=(2, 5))

    columns = predictors.columns_of(list(predictors.event_terms(experiment, LAGS)), experiment, observed)
    places = layout(experiment, observed.steps, LAGS)[observed.steps]
    regression = Regression(
        observed, predictors.predictors_of(columns, control, observed), places, Priors(0.0)
    )
    signal = Signals(Space(Given(), experiment, {"negative_gain": 1}, {}), observed.steps, LAGS)(
        np.empty(0)
    )._replace(has_tail=True)

    licks = np.bincount(experiment.steps_of("lick"), minlength=len(experiment))
    gained = [shifted(licks, lag, experiment.day) for lag in range(-2, 16)]
    gained += [shifted(Given().signal(experiment), lag, experiment.day) for lag in LAGS]
    for length in (0.3 * 3, 0.8 * 3, 1.5 * 3):
        lagged = (
            shifted(Given().signal(experiment), 3 + k, experiment.day) * np.exp(-k / length)
            for k in range(99)
        )
        gained.append(sum(lagged))
    gain = np.exp(np.polynomial.legendre.legval(observed.through, terms[observed.day].T, tensor=False))
    dense = [gain * each[observed.steps] for each in gained] + [
        control * (observed.day == day) for day in (0, 1)
    ]
    dense += [
        (observed.block == block) * observed.through**power
        for block in set(observed.block)
        for power in range(3)
    ]
    dense = np.transpose(dense)
    expected = observed.signal - dense @ np.linalg.lstsq(dense, observed.signal, rcond=1e-13)[0]
    np.testing.assert_allclose(regression.solve(terms, signal).residual, expected, atol=1e-3)


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_the_noise_along_a_change_is_the_variance_of_its_projection(memory):
    """For autoregressive noise, the covariance of steps i and j is memory^|i - j| / (1 - memory²)."""
    experiment = lab.Experiment(lab.Events([1, 3000], ["reward"] * 2), reward="reward")
    noise = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=len(experiment)))
    observed = Observed.of(experiment, [lab.Recording(experiment.time + 0.05, noise)])
    bump = np.zeros(len(observed))
    bump[np.arange(100, 30_000, 100)[:, None] + np.arange(5)] = 1
    exact = np.sum(memory ** abs(np.subtract.outer(range(5), range(5)))) / (1 - memory**2) / 5
    assert observed.noise_along(bump, noise) == pytest.approx(exact, rel=0.25)
