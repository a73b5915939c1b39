"""Recordings in the layouts that rigs save. Each test writes known samples, and expects them back."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import tdneuron as td

read = td.lab.read_recording
TIME = np.arange(300) / 20
NOISE = np.random.default_rng(0).normal(size=(3, 300))
NOON = pd.Timestamp("2024-03-20 12:00:00")


def control_at(time):
    """A straight line, which interpolation gives back exactly."""
    return 50 - 0.013 * np.asarray(time)


def interleaved(time, signal, heading="LedState", region="Region0G", ttl=0):
    """Each sample between one at 415 nm and one at 560 nm, after a first frame with every LED on."""
    third = (time[1] - time[0]) / 3
    times = np.r_[time[0] - 2 * third, np.c_[time - third, time, time + third].ravel(), time[-1] + 2 * third]
    states = np.r_[7, np.tile([1, 2, 4], len(time)), 1]
    values = np.where(states == 1, control_at(times), -70.5)
    values[states == 2] = signal
    frames = np.arange(len(times))
    states = states + ttl * (frames % 50 < 9)
    return pd.DataFrame({"FrameCounter": frames, "Timestamp": times, heading: states, region: values})


def layouts(time, signal, rate):
    """For each: the table, the options that it needs, and whether it has a control."""
    samples, line = np.arange(len(time)), (np.arange(len(time)) % 11 < 2).astype(int)
    control, late = control_at(time), np.r_[time - 0.4 / rate, time[-1] + 0.6 / rate]
    two_clocks = {"MeanInt_410nm": control_at(late), "Time_410nm": late, "MeanInt_470nm": signal}
    return {
        "plain": ({"time": time, "dff": signal}, {}, False),
        "ms": ({"Time (ms)": 1000 * time, "dff": signal}, {}, False),
        "unit": ({"clock": 1000 * time, "dff": signal}, {"time": "clock", "unit": "ms"}, False),
        "LedState": (interleaved(time, signal), {}, True),
        "Flags": (interleaved(time, signal, "Flags", "G1", ttl=16 + 256), {}, True),
        "channel": (interleaved(time, signal, region="Region0"), {"channel": 470}, True),
        "where": (interleaved(time, signal, "lamp"), {"where": {"lamp": 2}}, False),
        "two clocks": (two_clocks | {"Time_470nm": time}, {}, True),
        "GuPPy": ({"timestamps": time, "data": signal, "sampling_rate": [rate]}, {}, False),
        "Doric": ({"Time(s)": time, "AIn-1 - Dem (AOut-1)": signal, "DI/O-1": line, "": []}, {}, False),
        "no time": (
            {"Analog1": signal, "Analog2": control, "Digital1": line, "Digital2": 0 * line},
            {"signal": "Analog1", "control": "Analog2", "rate": rate},
            True,
        ),
        "samples": ({"time": samples, "dff": signal}, {"rate": rate}, False),
        "frames": ({"frame": samples, "trial": samples // 9, "dff": signal}, {"rate": rate}, False),
        "no header": ({0: time, 1: signal}, {}, False),
        "one column": ({0: signal}, {"rate": rate}, False),
        "dates": ({"time": NOON + pd.to_timedelta(time, "s"), "dff": signal}, {}, False),
        "isosbestic": ({"time": time, "isosbestic": control, "signal": signal}, {}, True),
        "TDT": ({"time": time, "_405A": control, "_465A": signal}, {}, True),
        "days": (
            {"day": np.repeat([1, 2], len(time)), "time": np.tile(time, 2), "dff": np.r_[-signal, signal]},
            {"where": {"day": 2}},
            False,
        ),
    }


@settings(max_examples=4)
@given(st.integers(0, 2**32), st.integers(40, 200), st.sampled_from([10, 20, 125, 1000]))
def test_every_layout_gives_the_same_recording(tmp_path_factory, seed, n, rate):
    time, signal = np.arange(n) / rate, np.random.default_rng(seed).normal(size=n)
    path = tmp_path_factory.mktemp("layouts") / "recording.csv"
    for name, (columns, options, has_control) in layouts(time, signal, rate).items():
        table = pd.DataFrame({heading: pd.Series(cells) for heading, cells in columns.items()})
        title = "---,Analog In. | Ch.1,Digital I/O | Ch.1,\n" if name == "Doric" else ""
        path.write_text(title + table.to_csv(index=False, header=0 not in table))
        recording = read(path, **options)
        np.testing.assert_allclose(
            [recording.time, recording.signal], [time, signal], atol=1e-6, err_msg=name
        )
        assert (recording.control is not None) == has_control, name
        if has_control:
            np.testing.assert_allclose(recording.control, control_at(time), err_msg=name)


def test_matlab(tmp_path):
    scipy.io.savemat(tmp_path / "day.mat", {"T": TIME[:, None], "dff": NOISE[0][:, None], "compress": 0})
    recording = read(tmp_path / "day.mat")
    np.testing.assert_array_equal([recording.time, recording.signal], [TIME, NOISE[0]])


def test_a_region_takes_the_rows_of_its_colour():
    table = interleaved(TIME, NOISE[0])
    table["Region1R"] = np.where(table["LedState"] == 4, table["Timestamp"] ** 2, 0.5)
    np.testing.assert_allclose(read(table, "Region1R").signal, (TIME + 1 / 60) ** 2)
    violet = read(table, "Region0G", channel=415)
    np.testing.assert_allclose(violet.signal, control_at(violet.time))
    assert violet.control is None
    assert read(table, "Region0G", control=False).control is None
    np.testing.assert_array_equal(read(table[table["LedState"] == 2], "Region0G").signal, NOISE[0])


@pytest.mark.parametrize("states", [(415, 470, 560), (1, 6, 1)])
def test_leds_given_as_wavelengths_or_lit_together(states):
    table = interleaved(TIME, NOISE[0])[1:]
    table["LedState"] = table["LedState"].map(dict(zip((1, 2, 4), states, strict=True)))
    np.testing.assert_array_equal(read(table).signal, NOISE[0])


@pytest.mark.parametrize(
    "column",
    [
        {"flags": 2 * (np.arange(300) // 20 == 3)},
        {"flags": np.random.default_rng(0).integers(0, 4, 300)},
        {"led_state": np.arange(300) // 50 % 2},
    ],
)
def test_flags_for_artefacts_and_light_that_stimulates_choose_no_rows(column):
    np.testing.assert_array_equal(read({"time": TIME, "dff": NOISE[0]} | column).signal, NOISE[0])


def test_another_rigs_codes_for_its_leds_are_not_guessed():
    table = {"time": TIME, "led_state": np.resize([1, 2], 300), "F": NOISE[0]}
    with pytest.raises(td.InputError, match=r"where=\{'led_state'"):
        read(table)
    np.testing.assert_array_equal(read(table, where={"led_state": 1}).signal, NOISE[0, ::2])


@pytest.mark.parametrize("levels", [(0, 8), (0, 8, 20), (0, 0, 12)])
def test_rows_that_take_turns_are_refused_even_with_a_lost_frame(levels):
    signal = np.delete(np.resize(levels, 301), 130) + NOISE[0] - TIME / 10
    with pytest.raises(td.InputError, match=r"takes turns.*where=… or --recording-where"):
        read({"time": TIME, "dff": signal})


@pytest.mark.parametrize("labels", [(415, 470), ("iso", "green", "red")])
def test_a_column_of_channels_is_named_even_if_their_levels_are_alike(labels):
    with pytest.raises(td.InputError, match=r"where=\{'lamp'"):
        read({"time": TIME, "lamp": np.resize(labels, 300), "dff": NOISE[0]}, "dff")


@pytest.mark.parametrize("hertz", [0.1, 1, 4, 5, 6, 7, 8, 9.5])
@pytest.mark.parametrize("noise", [0, 0.3, 10])
def test_an_oscillation_is_not_refused(hertz, noise):
    signal = np.sin(2 * np.pi * hertz * TIME + 1) + noise * NOISE[0]
    table = {"time": TIME, "dff": signal, "camera": np.arange(300) % 2}
    np.testing.assert_array_equal(read(table).signal, signal)


def test_the_control_is_that_of_the_same_region():
    table = {"time": TIME, "NAc 470": NOISE[0], "NAc 415": NOISE[1], "DS 470": -NOISE[0], "DS 415": NOISE[2]}
    np.testing.assert_array_equal(read(table, "DS 470").control, NOISE[2])
    np.testing.assert_array_equal(read(table, "DS 470", control="NAc 415").control, NOISE[1])
    assert read(table, "DS 470", control=False).control is None
    del table["DS 415"]
    assert read(table, "DS 470").control is None


def test_a_control_keeps_step_with_a_signal_that_has_gaps():
    recording = td.lab.Recording([0, 1, 2], [5, np.nan, 7], control=[1, 2, np.nan])
    np.testing.assert_array_equal([recording.time, recording.control], [[0, 2], [1, np.nan]])


def test_a_control_is_not_made_up_where_it_was_not_recorded():
    early = np.where(TIME < 5, TIME + 0.01, np.nan)
    recording = read({"F_410": control_at(early), "Time_410": early, "F_470": NOISE[0], "Time_470": TIME})
    assert np.isnan(recording.control[TIME > 5.1]).all()
    assert not np.isnan(recording.control[TIME < 5]).any()


def test_lost_frames_do_not_shift_later_times():
    frames = np.delete(np.arange(301), 7)
    np.testing.assert_allclose(read({"frame": frames, "dff": NOISE[0]}, rate=20).time, frames / 20)
    np.testing.assert_allclose(read({"dff": [np.nan, 0.5, np.nan, 0.1]}, rate=2).time, [0.5, 1.5])


def test_dates_may_span_days_and_are_put_on_the_logs_clock():
    dates = NOON + pd.to_timedelta(np.arange(300) * 1000, "s")
    recording = read({"time": dates, "dff": NOISE[0]})
    assert (recording.readings[0].start, recording.time[-1]) == (NOON, 299_000)
    log = td.lab.read_events({"time": [NOON - pd.Timedelta("90s")], "event": ["reward"]})
    assert recording.on_clock_of(log).on_clock_of(log).time[0] == 90
    assert read({"time": np.arange(300) * 1000, "dff": NOISE[0]}, unit="s").time[-1] == 299_000


def test_nwb_channels():
    import pynwb

    file = pynwb.NWBFile("a test", "a test", NOON.tz_localize("UTC").to_pydatetime())
    file.add_acquisition(pynwb.TimeSeries(name="fibres", data=NOISE.T, unit="a.u.", rate=20.0))
    recording = read(file, channel=2, control="3")
    np.testing.assert_allclose([recording.time, recording.signal, recording.control], [TIME, *NOISE[1:]])
    with pytest.raises(td.InputError, match=r"'1', '2', '3'.*--channel"):
        read(file)
    with pytest.raises(td.InputError, match="--recording-rate has no effect"):
        read(file, channel=2, rate=20)


PLAIN = {"time": TIME, "dff": NOISE[0]}
RESTARTS = {"time": np.tile(TIME[:100], 3), "dff": NOISE[0]}
THIRDS = np.repeat([1, 2, 3], 100)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PLAIN, {"rate": 20}, "rate has no effect"),
        (PLAIN, {"channel": 470}, "no channel 470"),
        (PLAIN, {"signal": "dff", "channel": 470}, "no channel 470"),
        (PLAIN, {"control": False}, "--no-control has no effect"),
        (PLAIN, {"control": True}, "must name a column"),
        (PLAIN, {"signal": "dff", "control": "dff"}, "both the signal and the control"),
        (PLAIN, {"signal": "time"}, "both the time and the signal"),
        (PLAIN, {"sheet": "day 1"}, "sheet"),
        (PLAIN, {"unit": "ms", "rate": 20}, "--recording-unit has no effect"),
        (td.lab.Recording(TIME, NOISE[0]), {"signal": "dff"}, "--signal has no effect"),
        ({"dff": NOISE[0]}, {}, "--recording-time.*--recording-rate"),
        ({"dff": NOISE[0]}, {"unit": "ms"}, "--recording-rate"),
        ({"sample": range(300), "dff": NOISE[0]}, {}, "counts samples.*--recording-rate"),
        (PLAIN | {"time": TIME * 1e5}, {}, "limit is 48.*--recording-unit"),
        (PLAIN | {"time": np.r_[np.nan, TIME[1:]]}, {}, "row 0: time is empty"),
        ({"time": TIME, "TTL": THIRDS % 2, "n": range(300)}, {}, "has no signal"),
        (PLAIN | {"time": 45_371.5 + TIME / 86_400}, {}, "one of Excel's dates"),
        ({"F_410": NOISE[1], "Time_410": TIME, "F_470": NOISE[0]}, {}, "no clock for 'F_470'"),
        (PLAIN | {"LedState": np.resize(["violet", "blue"], 300)}, {}, "where={'LedState'"),
        (PLAIN | {"other": NOISE[1]}, {}, "'dff', 'other'.*--signal"),
        ({"SystemTimestamp": TIME, "ComputerTimestamp": TIME, "G0": NOISE[0]}, {}, "several clocks"),
        ({"time": TIME, "F470": NOISE[0], "F405": NOISE[1], "F415": NOISE[2]}, {}, "several controls"),
        (interleaved(TIME, NOISE[0], region="Region0"), {}, "'LedState'.*--channel"),
        (interleaved(TIME, NOISE[0]), {"channel": 630}, "none is for the channel 630"),
        (interleaved(TIME, NOISE[0], region="R0").query("LedState < 4"), {}, "none is for 560"),
        (RESTARTS | {"trial": THIRDS}, {}, "'trial'.*--recording-"),
        (RESTARTS | {"day": THIRDS}, {}, "'day'.*--recording-where"),
        (RESTARTS | {"mouse": THIRDS}, {}, "'mouse'.*--recording-where"),
        (RESTARTS, {}, "clock started again"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(td.InputError, match=message):
        read(table, **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("dff\n0.5\nNaN\n0.25\n", {"rate": 20}, "may or may not be a lost sample"),
        ("dff\nNaN\n0.5\n0.25\n", {"rate": 20}, "may or may not be a lost sample"),
        ("0,0.5\n1,0.7\n2,0.1\n3,0.4\n", {}, "counts samples"),
    ],
)
def test_a_file_that_does_not_say_its_times_is_refused(tmp_path, text, options, message):
    (tmp_path / "day.csv").write_text(text)
    with pytest.raises(td.InputError, match=message):
        read(tmp_path / "day.csv", **options)


@pytest.mark.parametrize("heading", ["sampling_rate", "Fs (Hz)"])
def test_a_rate_must_be_the_one_that_the_file_states(heading):
    table = pd.DataFrame({"dff": pd.Series(NOISE[0]), heading: pd.Series([1017.2526])})
    assert read(table, rate=1017.25).time[-1] == pytest.approx(299 / 1017.25)
    with pytest.raises(td.InputError, match=r"given as 1000 Hz.*1017.2526.*--recording-rate"):
        read(table, rate=1000)


def test_the_control_of_a_lone_signal_may_be_left_out():
    table = {"time": TIME, "dff": NOISE[0], "control": NOISE[1]}
    assert read(table).control is not None
    assert read(table, control=False).control is None


def test_each_value_that_chooses_rows_must_match_some():
    table = {"time": TIME, "dff": NOISE[0], "part": np.repeat(["a", "B", "c"], 100)}
    np.testing.assert_array_equal(read(table, where={"part": ["a", "b"]}).time, TIME[:200])
    with pytest.raises(td.InputError, match="has 'z' in 'part'"):
        read(table, where={"part": ["a", "z"]})
