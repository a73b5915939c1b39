"""Tracking files and place cells."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdneuron as td
from tdneuron.errors import InputError
from tdneuron.tasks import PlaceCells, Tracking


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "rat.csv").write_text(text)
        return td.tasks.read_tracking(tmp_path / "rat.csv", **options)

    return read


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("time,x,y\n0,1,2\n0.5,3.5,4\n", ""),
        ("y,speed,x,t\n2,9,1,0\n4,9,3.5,0.5\n", ""),
        ("Rat 7\nTime (ms);X (cm);Y (cm)\n0;1;2\n500;3,5;4\n", "cm"),
        ("timestamp\tpos_x_px\tpos_y_px\n0\t1\t2\n0.5\t3.5\t4\n", "px"),
        (",time,X center [in],Y center [in]\n0,0,1,2\n1,0.5,3.5,4\n", "in"),
    ],
)
def test_a_file_is_read_as_trackers_save_it(read, text, unit):
    path = read(text)
    assert (path.time.tolist(), path.position.tolist(), path.unit) == ([0, 0.5], [[1, 2], [3.5, 4]], unit)


def test_a_track_has_one_column_and_any_columns_can_be_named(read):
    assert read("time,position,note\n0,1,a\n1,2,b\n").position.tolist() == [[1], [2]]
    text = "time,x,nose_x,nose_y\n0,1,3,5\n1,2,4,6\n"
    assert read(text, position="x").position.tolist() == [[1], [2]]
    assert read(text, position=("nose_x", "nose_y")).position.tolist() == [[3, 5], [4, 6]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x\n0,1\n\n2,1\n1,1\n", "line 5: time is 1 s, after 2 s"),
        ("time,x\n0,1\n0,2\n", "line 3: time is 0 s, after 0 s"),
        ("time,x\n0,1\n,2\n", "line 3: time is empty"),
        ("time,x\n0,1\n1,inf\n", "line 3: x is infinite"),
        ("time,x\n0,1\n1,lost\n", "line 3: x is 'lost'"),
        ("time,x,y\n0,1,\n1,,2\n", "line 2: the position is missing"),
        ("time,x,vertical\n0,1,2\n1,2,3\n", "no column 'y'"),
        ("time,y\n0,1\n1,2\n", "no column 'x'"),
        ("time,x (cm),y (mm)\n0,1,2\n1,2,3\n", "one unit"),
        ("time,x\n0,1\n20,2\n40,3\n", "call the column time_ms"),
        ("time,x\n0,1\n", "at least two times"),
    ],
)
def test_a_bad_file_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.integers(2, 6), st.integers(2, 6), st.floats(0.1, 30), st.floats(-5, 5), st.floats(0, 40))
def test_a_field_is_round_in_a_box_of_any_shape(nx, ny, width, x, y):
    cells = PlaceCells((nx, ny), width, low=[-5, 0], high=[5, 40])
    centres = np.array([(a, b) for a in np.linspace(-5, 5, nx) for b in np.linspace(0, 40, ny)])
    expected = np.exp(-((centres - (x, y)) ** 2).sum(axis=1) / (2 * width**2))
    np.testing.assert_allclose(cells.centres, centres)
    np.testing.assert_allclose(cells.rates([x, y])[0], expected, atol=1e-10)
    np.testing.assert_allclose(cells([x, y]).toarray()[0], expected, atol=1e-10)


def test_a_circular_track_has_no_ends():
    cells = PlaceCells(4, 90, low=0, high=360, circular=True)
    assert cells.centres.ravel().tolist() == [0, 90, 180, 270]
    expected = np.exp(-0.5 * np.array([0.5, 1.5, 1.5, 0.5]) ** 2)
    np.testing.assert_allclose(cells.rates([315, -45, 675]), [expected] * 3)


def test_cells_cover_the_path_unless_they_have_bounds():
    path = Tracking([0, 1, 2], [[1, 2], [np.nan, 99], [3, 6]])
    assert path.cover(PlaceCells(4, 1)).centres.tolist() == [[1, 2], [1, 6], [3, 2], [3, 6]]
    assert path.cover(PlaceCells(4, 1, low=[0, 0])).centres.tolist() == [[0, 0], [0, 6], [3, 0], [3, 6]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n": 50}, "n=49"),
        ({"n": (2, 2, 2)}, "each of 2 dimensions"),
        ({"width": 0}, "above 0"),
        ({"circular": True}, "one low and one high"),
        ({"low": [0, 0], "high": [1, 1]}, r"sample 1: the position \[80.0, 60.0\]"),
        ({"low": 0, "high": 100}, "low has 1 values"),
    ],
)
def test_cells_that_do_not_fit_the_path_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Tracking([0, 1], [[0, 0], [80, 60]]).cover(PlaceCells(**{"n": 4, "width": 0.5} | settings)).rates(
            [0, 0]
        )


CELLS = PlaceCells(2, 1.0, low=0, high=1)
BROKEN = "time,x\n0,\n1,0\n2,1\n3,NaN\n4,1\n5,0\n6,0\n60,1\n61,1\n62,\n"


def test_a_stream_has_the_cells_rates_and_a_reward_that_depends_on_position():
    path = Tracking([0, 0.3], [[0, 2], [1, 0]])
    stream = path.stream(PlaceCells(4, 1), reward_rate=lambda x, y: x + 10 * y, reward_times=0.1, rewards=3)
    np.testing.assert_allclose(stream.features, np.exp(-np.array([[4, 0, 5, 1], [1, 5, 0, 4]]) / 2))
    assert stream.reward_rate.tolist() == [20, 1]
    assert (stream.reward_times.tolist(), stream.rewards.tolist()) == ([0.1], [3])


def test_cells_as_the_reward_give_it_columns():
    path, cells = Tracking([0, 1], [0, 2]), PlaceCells(2, 1)
    stream = path.stream(cells, reward_rate=cells)
    assert stream.reward_rate is stream.features
    others = path.stream(cells, reward_rate=PlaceCells(3, 1)).reward_rate
    np.testing.assert_allclose(others, np.exp(-np.array([[0, 1, 4], [4, 1, 0]]) / 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "line 5: tracking is lost between 2 s and 4 s. The path has 2 gap.s., the longest of 54 s"),
        ({"max_gap": 2}, "line 9: there are no samples between 6 s and 60 s"),
        ({"split": True, "reward_times": [3]}, "line 5: the reward at 3 s"),
        ({"split": True, "reward_rate": [1, 2]}, "each of the path's 10"),
        ({"split": True, "max_gap": 0.5}, "no two tracked samples"),
    ],
)
def test_no_gap_is_bridged_unasked(read, options, message):
    with pytest.raises(InputError, match=message):
        read(BROKEN).stream(CELLS, **options)


def test_a_path_splits_at_its_gaps_and_each_stretch_keeps_its_rewards(read):
    path = read(BROKEN)
    rate = np.where(np.isin(path.time, [1, 2, 4, 5, 6, 60, 61]), 2 * path.time, np.nan)
    streams = path.stream(CELLS, reward_rate=rate, reward_times=[61, 1.5], rewards=[7, 8], split=True)
    assert [each.time.tolist() for each in streams] == [[1, 2], [4, 5, 6], [60, 61]]
    assert [each.reward_rate.tolist() for each in streams] == [[2, 4], [8, 10, 12], [120, 122]]
    assert [each.rewards.tolist() for each in streams] == [[8], [], [7]]
    assert [len(each) for each in path.stream(CELLS, max_gap=2, split=True)] == [5, 2]
    assert len(path.stream(CELLS, max_gap=54)) == 7


def test_the_cells_rates_need_no_large_temporaries():
    cells = PlaceCells(400, 0.1, low=[0, 0], high=[1, 1])
    positions = np.random.default_rng(0).random((5000, 2))
    cells.rates(positions[:2])  # compiles
    tracemalloc.start()
    rates = cells.rates(positions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * rates.nbytes


@pytest.mark.parametrize("paid", [247, 250])
def test_a_reward_for_each_row_outlasts_lost_tracking(paid):
    time, rate, cells = np.arange(500) * 0.02, 50.0 * (np.arange(500) == paid), td.tasks.PlaceCells(10, 10)
    path = td.tasks.Tracking(time, np.where(abs(np.arange(500) - 250) < 3, np.nan, 10 * time))
    bridged = path.stream(cells, reward_rate=rate, max_gap=0.5)
    assert np.trapezoid(bridged.reward_rate, bridged.time) == pytest.approx(1)
    np.testing.assert_allclose(bridged.features[250], bridged.features[[247, 253]].mean(axis=0))
    with pytest.raises(td.InputError, match="reward_rate is not 0 here"):
        path.stream(cells, reward_rate=np.roll(rate, 250 - paid), split=True)


def test_an_infinite_position_is_named_by_its_sample_and_axis():
    with pytest.raises(td.InputError, match=r"position\[2, 1\] is infinite"):
        td.tasks.Tracking([0, 1, 2], [[0, 0], [1, 1], [2, np.inf]])
