"""Maps over places, and signals over thousands of steps."""

import numpy as np
import pytest
import xarray as xr

import tdneuron as td
from tdneuron.errors import InputError
from tdneuron.tasks import PlaceCells, Tracking

BOX = PlaceCells((2, 3), 4.0, low=[0, 0], high=[10, 40])
TRACK = PlaceCells(3, 2.0, low=0, high=10)


def test_a_map_has_x_across_and_is_blank_away_from_the_path():
    path = Tracking(range(3), [[10, 20], [np.nan, np.nan], [0, 40]])
    drawn = td.plot.value_map([0, 0, 0, 0, 3, 0], BOX, path).collections[0].get_array()
    x, y = np.meshgrid(np.linspace(0, 10, 80), np.linspace(0, 40, 80))
    near = np.minimum(np.hypot(x - 10, y - 20), np.hypot(x, y - 40)) < 2
    np.testing.assert_array_equal(~drawn.mask, near)
    np.testing.assert_allclose(drawn[near], 3 * np.exp(-((x - 10) ** 2 + (y - 20) ** 2) / 32)[near])


def test_a_successor_field_is_a_column_of_the_weights():
    weights = xr.DataArray([[0, 0, 2], [0, 0, 0], [0, 0, 0]], dims=("feature", "cumulant"))
    for given in (weights, weights.T, weights.values):
        field, centre = td.plot.successor_field(given, TRACK, 2).lines
        np.testing.assert_allclose(field.get_ydata(), 2 * np.exp(-(field.get_xdata() ** 2) / 8))
        assert centre.get_xdata()[0] == 10


def test_a_visit_reaches_across_the_seam_of_a_circular_track():
    ring = PlaceCells(3, 2.0, low=0, high=10, circular=True)
    x, value = td.plot.value_map(np.ones(3), ring, Tracking([0, 1], [20, 20.5])).lines[0].get_data()
    np.testing.assert_array_equal(np.isfinite(value), (x < 1.5) | (x > 9))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(4), "4 weights and 3 cells"),
        (np.ones((3, 3)), "cumulant=0"),
        (xr.DataArray(np.ones((2, 3)), dims=("rate", "feature")), "rate=0"),
    ],
)
def test_weights_that_make_no_map_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        td.plot.value_map(weights, TRACK)


@pytest.fixture(scope="module")
def long_episode():
    """Feature 777 is on for one step in 3,000."""
    states = np.zeros(3000, int)
    states[1234] = 777
    episode = td.Episode(features=np.eye(1000)[states], rewards=np.ones(3000))
    rule = td.TDLambda(alpha=0.1, gamma=0.9, lam=0.5)
    neuron = td.simulate(rule, episode, td.PhasicNeuron(), record=("x", "V"))
    return neuron, td.simulate(rule, episode, td.Tabular(), record="value")


def test_a_brief_feature_shows_in_a_long_episode(long_episode):
    neuron, table = long_episode
    features, value = td.plot.signals(neuron, table)
    features.figure.canvas.draw()
    pixels = np.asarray(features.figure.canvas.buffer_rgba())[::-1, :, 0]
    column, row = features.transData.transform((1234.5 * neuron.dwell, 777)).astype(int)
    assert pixels[row - 2 : row + 3, column - 2 : column + 3].min() == 0
    assert 30 <= len(value.lines[-1].get_xdata()) <= 61


def test_a_stretch_of_time_fills_the_axes_and_marks_every_step(long_episode):
    neuron, table = long_episode
    stretch = np.array([100, 110]) * neuron.dwell
    _, value = td.plot.signals(neuron.sel(time=slice(*stretch - 1e-6)), table)
    np.testing.assert_allclose(value.get_xlim(), stretch, rtol=2e-3)
    np.testing.assert_array_equal(value.lines[-1].get_ydata(), table.value[100:110])


def recorded(*clocks):
    streams = [td.Stream(time=time, features=np.ones((len(time), 1)), reward_rate=2) for time in clocks]
    rule = td.ContinuousTD(rate=0, tau=1, tau_z=1)
    return td.simulate(rule, streams, td.Tabular(), record=("x", "delta"))


def test_signals_follow_a_streams_clock_and_leave_its_gaps_blank():
    result = recorded(np.linspace(100, 110, 2001), np.linspace(120, 130, 2001))
    features, error = td.plot.signals(result, result)
    time, delta = error.lines[0].get_data()
    assert (time[0], time[-1], time[np.isnan(delta)].tolist()) == (100, 130, [110])
    assert error.get_ylabel().endswith("(1/s)")
    np.testing.assert_allclose(error.lines[1].get_ydata()[1:], 2, rtol=0.01)
    image = features.collections[0]
    (blank,) = np.flatnonzero(image.get_array().mask)
    assert image.get_coordinates()[0, blank : blank + 2, 0].tolist() == pytest.approx([110, 120], abs=0.07)


def test_streams_that_overlap_in_time_are_drawn_one_at_a_time():
    result = recorded([0, 1, 2], [0, 1])
    with pytest.raises(InputError, match="overlap"):
        td.plot.signals(result)
    assert td.plot.signals(result.isel(time=result.stream == 1))[1].lines[0].get_xdata().tolist() == [0, 1]


def test_a_curve_is_the_mean_over_runs_within_one_standard_error():
    values = xr.DataArray([[1.0, 0], [2, 0], [6, 3]], {"episode": [0, 1]}, ("run", "episode"))
    ax = td.plot.curves(values)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [3, 1])
    x, y = ax.collections[0].get_paths()[0].vertices.T
    for episode, mean, error in ((0, 3, np.sqrt(7 / 3)), (1, 1, 1)):
        assert (y[x == episode].min(), y[x == episode].max()) == pytest.approx((mean - error, mean + error))
