"""The signatures of the published models, on the neuron. The figures come from an independent NumPy TD(λ)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import expectile

import tdneuron as td
from models import (
    amo2022,
    dabney2020,
    fiorillo2003,
    hollerman1998,
    izhikevich2007,
    jeong2022,
    ludvig2008,
    masset2025,
    montague1996,
    pan2005,
    starkweather2017,
    waelti2001,
    yagishita2014,
)
from simulations.common import brian_device
from tests.marks import needs_compiler


def test_montague():
    errors = montague1996.run().values
    for trial, steps in {1: [54], 10: [51, 52], 30: [45, 46], 50: [41]}.items():
        assert errors[trial - 1].argmax() in steps
    assert errors[-1, 54] == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize(
    ("representation", "cue", "reward", "dip", "when", "after_early"),
    [("microstimuli", 0.631, 0.139, -0.067, 1.35, 0.036), ("CSC", 0.666, 0, -1, 1, -1)],
)
def test_ludvig_and_hollerman(representation, cue, reward, dip, when, after_early):
    rewarded, omitted = (ludvig2008.probe(trial, representation) for trial in ("A+?", "A?"))
    found = [
        rewarded[0],
        rewarded[20],
        omitted.min(),
        omitted.idxmin(),
        hollerman1998.run(representation)[20],
    ]
    assert_allclose(found, [cue, reward, dip, when, after_early], atol=1e-3)


def test_pan():
    errors = pan2005.run().values
    assert_allclose(
        errors[[99, 399]][:, [5, 15, 20]], [[0.123, 0.194, 0.370], [0.455, 0.128, 0.018]], atol=1e-3
    )
    assert np.delete(errors, [5, 15, 20], axis=1).max() < 0.05


def test_amo():
    peaks = amo2022.run().values[:, 6:].argmax(axis=1) + 6
    assert (peaks[0], peaks[-1]) == (20, 6)
    assert (np.diff(peaks) <= 0).all()
    assert len(set(peaks)) >= 13


@pytest.mark.parametrize("p", [0.25, 0.5, 0.75])
def test_fiorillo(p):
    shown = fiorillo2003.run(p).mean("occurrence").values
    assert shown[5] == pytest.approx(p, abs=0.025)
    assert shown[25] == pytest.approx(5 * p * (1 - p) / 6, abs=0.015)
    assert (np.diff(shown[15:26]) > 0).all()


@pytest.mark.parametrize("days", [8, 16])
@pytest.mark.parametrize("chance", [1, 0.9])
def test_starkweather_settles_on_the_ideal_observers_errors(chance, days):
    """A constant step size leaves the weights jittering about their fixed point."""
    errors = starkweather2017.run(chance, td.Tabular(), days).groupby("delay").td_error.mean()
    assert_allclose(errors, starkweather2017.ideal_errors(chance), atol=0.02)


@pytest.mark.slow
@needs_compiler
def test_izhikevichs_delayed_reward_singles_out_one_synapse():
    with brian_device(standalone=True):
        outcome = izhikevich2007.run(seconds=1800)
    assert outcome.chosen[0] == 0
    assert outcome.chosen[-600:].mean() > 0.8 * izhikevich2007.STRONGEST
    assert np.median(outcome.others) < 1  # at which they all began
    assert np.mean(outcome.others > 0.8 * izhikevich2007.STRONGEST) < 0.1


def test_waelti():
    """With λ = 1 the onset follows Rescorla and Wagner's rule, in which two novel cues share the reward."""
    assert waelti2001.run(waelti2001.BLOCKING) == pytest.approx({"X": 0.9**60 / 2, "Y": 0.5}, abs=1e-3)
    assert waelti2001.run(waelti2001.INHIBITION) == pytest.approx({"A": 1, "X": -1}, abs=0.03)


def test_dabney():
    expected = [expectile(dabney2020.SIZES, each, weights=dabney2020.CHANCES) for each in dabney2020.OPTIMISM]
    assert_allclose(dabney2020.run()[:, 8000:].mean("occurrence"), expected, atol=0.15)


def test_masset():
    candidates = np.arange(50) * masset2025.STEP
    for cue, responses in masset2025.run().items():
        assert_allclose(responses, np.exp(-masset2025.DELAYS[cue] / masset2025.HORIZONS), atol=1e-3)
        assert candidates[masset2025.decode(responses, candidates).argmax()] == pytest.approx(
            masset2025.DELAYS[cue]
        )


def test_yagishita():
    """The ripe trace is a difference of exponentials, and dopamine integrates it for one step."""
    delays = np.array([0.1, 0.3, 0.9, 2, 4])
    (step, decay, rise) = (0.1, yagishita2014.DECAY, yagishita2014.RISE)

    def area(tau):
        return tau * np.exp(-(delays - step) / tau) * -np.expm1(-step / tau)

    expected = 0.1 / area(decay)[0] * decay / (decay - rise) * (area(decay) - area(rise))
    assert_allclose(yagishita2014.run(delays), expected, atol=1e-8)
    assert expected.argmax() == 2


def test_jeong():
    """A context feature makes responses shrink, and reverses their relation to the gap before."""
    alone, with_context = (
        np.mean([jeong2022.run(each, seed=seed).corr().td_error for seed in range(4)], axis=0)
        for each in (td.lab.Microstimuli(), td.lab.Microstimuli() + td.lab.Context())
    )
    assert with_context[0] < -0.2
    assert with_context[1] < 0 < alone[1]
