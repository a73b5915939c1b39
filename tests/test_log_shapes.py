"""One session, written in every shape that labs use, and the shapes that could be misread."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tdneuron as td

read = td.lab.read_events


def session(seed):
    """Trials with a tone and, in some, a reward. Times are whole hundredths of a second."""
    rng = np.random.default_rng(seed)
    n = rng.integers(6, 14)
    start = np.cumsum(rng.integers(900, 1500, n))
    tone, paid = start + rng.integers(50, 150, n), np.append([True, False, True], rng.random(n - 3) < 0.7)
    reward = np.where(paid, tone + rng.integers(250, 400, n), np.nan)
    trials = pd.DataFrame(
        {"trial": np.arange(n) + 1, "start": start / 100, "tone": tone / 100, "reward": reward / 100}
    )
    return trials.assign(lasts=rng.integers(20, 200, n) / 100, size=rng.choice([0.5, 2, 4], n))


def as_rows(trials):
    paid = trials.dropna()
    tones = pd.DataFrame(
        {"time": trials.tone, "event": "tone", "duration": trials.lasts, "trial": trials.trial}
    )
    rewards = pd.DataFrame(
        {"time": paid.reward, "event": "reward", "duration": 0.1, "trial": paid.trial, "size": paid["size"]}
    )
    return pd.concat([tones, rewards]).sort_values("time", ignore_index=True)


def switching(rows, column, on, off):
    ends = rows.assign(time=rows.time + rows.duration, **{column: off})
    return pd.concat([rows.assign(**{column: on}), ends]).sort_values("time")[["time", "event", column]]


def lines(rows):
    ticks = np.arange(round(100 * rows.time.max()) + 300)
    table = {"Time(s)": ticks / 100}
    for name, each in rows.groupby("event"):
        first, last = (
            np.round(100 * at.to_numpy())[:, None] for at in (each.time, each.time + each.duration)
        )
        table[name] = ((first <= ticks) & (ticks < last)).any(axis=0).astype(int)
    return pd.DataFrame(table)


def dated(rows):
    stamps = [datetime(2021, 3, 30, 23, 59) + timedelta(seconds=each) for each in [0, *rows.time]]
    return pd.DataFrame(
        {"when": [each.isoformat(timespec="milliseconds") for each in stamps], "event": ["open", *rows.event]}
    )


# Each gives a table, the options that it needs, and what it holds besides times and names.
SHAPES = {
    "a row for each event": lambda t, r: (r, {}, "duration size"),
    "milliseconds": lambda t, r: (
        pd.DataFrame(
            {
                "Time (ms)": 1e3 * r.time,
                "Event": r.event,
                "Duration": 1e3 * r.duration,
                "reward_volume_ul": r["size"],
            }
        ),
        {},
        "duration size",
    ),
    "own names": lambda t, r: (
        pd.DataFrame(
            {
                "a": r.event.map({"tone": "1.1", "reward": "1.10"}),
                "b": 1e3 * r.time,
                "c": r["size"],
                "d": 1e3 * r.duration,
            }
        ),
        {
            "event": "a",
            "time": "b",
            "magnitude": "c",
            "duration": "d",
            "unit": "ms",
            "rename": {"1.1": "tone", "1.10": "reward"},
        },
        "duration size",
    ),
    "samples": lambda t, r: (r[["time", "event"]].assign(time=(r.time * 200).round()), {"rate": 200}, ""),
    "onset and offset": lambda t, r: (
        pd.DataFrame({"Event": r.event, "Onset": r.time, "Offset": r.time + r.duration}),
        {},
        "duration",
    ),
    "start and stop": lambda t, r: (switching(r, "Status", "START", "STOP"), {}, "duration"),
    "one and zero": lambda t, r: (
        switching(r, "value", 1, 0).rename(columns={"event": "key"}),
        {},
        "duration",
    ),
    "one and zero, named": lambda t, r: (switching(r, "pin", 1, 0), {"status": "pin"}, "duration"),
    "a row for each trial": lambda t, r: (
        pd.DataFrame(
            {
                "trial": t.trial,
                "tone_time": t.tone,
                "toneDuration": t.lasts,
                "reward_times": t.reward,
                "rewardVolume": t["size"],
            }
        ),
        {},
        "size",
    ),
    "typed trials": lambda t, r: (
        pd.DataFrame(
            {
                "trial_type": np.where(t.reward > 0, "reward", "omission"),
                "start_time": t.start,
                "tone_time": t.tone,
                "reward_time": t.reward,
            }
        ),
        {},
        "",
    ),
    "times within each trial": lambda t, r: (
        pd.DataFrame(
            {"start_time": t.start, "tone_time": t.tone - t.start, "reward_time": t.reward - t.start}
        ),
        {"origin": "start_time"},
        "",
    ),
    "events within each trial": lambda t, r: (
        r.assign(began=(began := t.start.to_numpy()[r.trial - 1]), time=r.time - began),
        {"origin": "began"},
        "duration size",
    ),
    "a column for each event": lambda t, r: (
        pd.DataFrame({"tone": t.tone, "reward": t.reward.dropna().reset_index(drop=True)}),
        {},
        "",
    ),
    "digital lines": lambda t, r: (lines(r), {}, "duration"),
    "lines with no clock": lambda t, r: (lines(r).drop(columns="Time(s)"), {"rate": 100}, "duration"),
    "lines in volts": lambda t, r: (lines(r) * [1, 3.3, 5], {"lines": ["tone", "reward"]}, "duration"),
    "dates": lambda t, r: (dated(r), {}, ""),
    "two animals": lambda t, r: (
        pd.concat([r.assign(mouse="07"), r.assign(mouse="7", time=r.time + 1)]),
        {"where": {"mouse": "07"}},
        "duration size",
    ),
}


def assert_reads_as(events, rows, holds=""):
    ours = np.isin(events.name, ["tone", "reward"])
    assert events.name[ours].tolist() == rows.event.tolist()
    assert_allclose(events.time[ours], rows.time, atol=1e-6)
    if "duration" in holds:
        assert_allclose(events.duration[ours], rows.duration, atol=1e-6)
    paid = td.lab.Experiment(events, reward="reward", cues="tone").reward
    assert_allclose(paid[paid > 0], rows["size"].dropna() if "size" in holds else 1)


@pytest.mark.parametrize("shape", SHAPES)
@given(seed=st.integers(0, 2**32))
def test_a_session_reads_back_from_each_shape(shape, seed, tmp_path_factory):
    trials = session(seed)
    table, options, holds = SHAPES[shape](trials, rows := as_rows(trials))
    table.to_csv(path := tmp_path_factory.getbasetemp() / "log.csv", index=False)
    assert_reads_as(read(path, **options), rows, holds)


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "parquet"])
@pytest.mark.parametrize("shape", ["a row for each event", "typed trials", "one and zero", "own names"])
def test_and_from_each_kind_of_file(shape, suffix, tmp_path):
    table, options, holds = SHAPES[shape](trials := session(0), as_rows(trials))
    write = {"csv.gz": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix]
    write(tmp_path / f"log.{suffix}", index=False)
    assert_reads_as(read(tmp_path / f"log.{suffix}", **options), as_rows(trials), holds)


def test_no_header_and_a_file_for_each_event(tmp_path):
    rows = as_rows(session(1))
    rows[["event", "time"]].to_csv(tmp_path / "bare.csv", index=False, header=False)
    assert_reads_as(read(tmp_path / "bare.csv"), rows)
    (folder := tmp_path / "day").mkdir()
    for (name, each), header in zip(rows.groupby("event"), (["timestamps"], False), strict=True):
        each[["time"]].to_csv(folder / f"{name}.csv", index=False, header=header)
    assert_reads_as(read(folder), rows)
    both = read([folder / "reward.csv", rows])
    assert_reads_as(both, rows, "duration size")


def written(folder, text):
    (folder / "log.csv").write_text(text.replace(" ", "\n"))
    return folder / "log.csv"


def alternating(column, values, event="reward"):
    return f"time,event,{column} " + " ".join(f"{10 * k},{event},{value}" for k, value in enumerate(values))


REFUSED = {
    "session,time,event 1,1,cue 1,3,reward 2,1.5,cue 2,3.5,reward": "each 'session'.*where={'session': '1'}.*read_days",
    "day,time,event 1,1,cue 2,1.5,cue 1,3,reward 2,3.5,reward": "each 'day'",
    "Mouse_ID,time,event a,1,reward b,100,reward": "2 animals, in the column 'Mouse_ID'",
    "trial,time,event 1,1,cue 1,3,reward 2,1.1,cue 2,3,reward": "each 'trial'.*origin=",
    "time,event " + "1,cue 3,reward 11,cue 13,reward 21,cue " * 2: "line 7: the time falls back from 21 to 1",
    "session,reward_time 1,5 1,15 2,6 2,17": "each 'session'",
    "time,key,session_time 36000000,reward,1 36020000,reward,21": "time='session_time'",
    "time,event,value 1,reward,5 2,reward,0": "magnitude='value'",
    "time,event,rewarded 1,reward,True 2,reward,True 3,reward,False": "magnitude='rewarded'",
    "reward_time,volume,omitted 1,4,0 5,4,0 9,4,1": "'omitted' differs",
    alternating("value", [1, 1, 0, 1, 1, 1, 0, 0, 1, 1]): "magnitude='value'",
    alternating("value", [1, 0] * 5 + [1, 1, 0]): "status='value'",
    "time,event,pin " + " ".join(f"{k},reward,1 {k}.1,reward,0" for k in range(5)): "status='pin'",
    alternating("value", [5, 0] * 2): "status='value'",
    "time,event,state 1,reward,start 2,reward,stopp 3,reward,start 4,reward,stop": "line 3: state is 'stopp'",
    "trial_start,time,event 100,1,cue 100,2,reward 200,1,cue 200,2,reward": "each 'trial_start'.*origin=",
    "box,time,event 1,1,reward 2,2,reward 1,9,reward 2,11,reward": "same times for each 'box'",
    "feedbackType,reward_time 1,5 -1,15 1,25": "magnitude='feedbackType'",
    "time,label,reward_time 10,reward,12 20,reward,22": "time='reward_time'",
    "start_time,reward_time "
    + " ".join(f"{10 * k},{9999 if k == 3 else 10 * k + 2}" for k in range(20)): "line 5.*far from",
    "time,reward 10,1 31,1 45,0 70,1": "lines='reward'.*magnitude='reward'",
    "start_time,reward_time 10,2 30,2.5 50,2.1": "no event 'reward'.*origin='start_time'",
    "trial_type,start_time,reward_time reward,10,2 reward,30,2": "no event 'reward'.*origin=",
    "trial,reward_time 1,2 2,2.5 3,2.1": "origin=",
    "time,event,offset 1,cue,2 3,cue,4 10,reward,0.2": "line 4: 'offset' makes a negative duration",
    "time,dff 0,0.3 0.1,0.5": "no column 'event'.*event=",
    "1.5,7 2.5,5": "no header.*time=",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_what_could_be_misread_is_refused(text, tmp_path):
    with pytest.raises(td.InputError, match=REFUSED[text]):
        td.lab.Experiment(written(tmp_path, text), reward="reward")


# Each looks like one of the above, or has the option that was asked for. The number is the total reward.
ACCEPTED = [
    (alternating("laser", ["on", "off"] * 6), {}, 12),
    (alternating("side", [1, 0] * 6), {}, 12),
    ("onset,duration,trial_type,value 1,1,reward,1 3,1,reward,0", {"ignore": "value"}, 2),
    ("time,event,state 1,cue,start 2,reward,end", {}, 1),
    ("time,event,state 1,reward,on 2,reward,off 3,tone,played 4,reward,on 5,reward,off", {}, 2),
    ("time,event,action 1,reward,press 2,reward,release 4,reward,press 5,reward,release", {}, 2),
    ("time,event,reward_time 10,cue,12 12,reward,12 20,cue,22 22,reward,22", {}, 2),
    (
        "time,event,x,x,offset,run 1,reward,1,2,0.02,True 5,reward,1,2,0.02,False 7,reward,1,2,0.02,True",
        {},
        3,
    ),
    ("time,event,magnitude,reward_size 1,reward,3,large 5,reward,1,small", {}, 4),
    ("start_time,reward_time 10,12 20,0 30,-1 40,42", {}, 2),
    ("tone,reward 10,12 20,12.5 30,12.5 40,41 50,0", {}, 4),
    ('start_time,reward_times 10,"[11.5,12]" 20,[] 30,[31]', {}, 3),
    ("session,time,event 1,1,reward 1,3,reward 2,11,reward", {}, 3),
    ("block,time,event 1,1,reward 2,3,reward 1,5,reward 2,7,reward", {}, 4),
    ("trial,time,event 2,13,reward 1,1,cue 2,11,cue 1,3,reward", {}, 2),
    ("time,event 1,cue 11,cue 21,cue 31,cue 3,reward 13,reward 23,reward 33,reward", {}, 4),
    ("time,event 1,cue 3,reward 11,cue 13,reward 21,cue 23,reward 2,reward", {}, 4),
    ("Subject,time,event a,1,reward b,2,reward", {"ignore": "subject"}, 2),
    ("time,event,value 1,reward,5 2,reward,0", {"magnitude": "value"}, 5),
    ("time,event,value 1,reward,5 2,reward,0", {"ignore": "value"}, 2),
    ("time,event,value 1,lick,512 2,lick,0 3,reward, 4,reward,", {}, 2),
    ("time,event,value 1,lick,1 1.1,lick,0 3,reward,2 4,reward,2", {}, 2),
    ("time,event,rewarded 1,reward,True 2,reward,True 3,reward,False", {"magnitude": "rewarded"}, 2),
    ("time,event,laser 1,reward,on 2,reward,on 3,reward,off 4,reward,off 5,reward,on", {}, 5),
    ("time,event,reward_time,reward_count 1,reward,0.04,1 9,reward,0.04,2 15,reward,0.04,3", {}, 3),
    (alternating("magnitude", [1, 0] * 5), {}, 5),
    (alternating("value", [1, 0] * 5 + [1, 1, 0]), {"status": "value"}, 7),
    ("time,reward 10,1 31,1 45,0 70,1", {"lines": "reward"}, 2),
    ("time,reward 10,1 31,1 45,0 70,1", {"magnitude": "reward", "rename": {"log": "reward"}}, 3),
    ("trial,reward_time,reaction_time,rewarded 1,5,0.4,1 2,,0.2,0 3,25,0.3,1", {}, 2),
    ("onset,duration,trial_type,time 10,0,cue,0.4 n/a,n/a,press,1 20,0,reward,1.4", {}, 1),
    ("onset,duration,value 10,0,cue 20,0,reward", {}, 1),
    ("onset,duration,trial_type,event_type 10,0,n/a,cue 20,0,n/a,reward", {}, 1),
    ("time,type,subtype,content 0,info,name,reward 1,state,,reward 2,print,task,reward", {}, 1),
]


@pytest.mark.parametrize(("text", "options", "total"), ACCEPTED, ids=[each[0][:40] for each in ACCEPTED])
def test_what_only_looks_so_is_read(text, options, total, tmp_path):
    assert td.lab.Experiment(read(written(tmp_path, text), **options), reward="reward").reward.sum() == total


TIMED = [
    ("frame,behavior,duration(s) 300,cue,2 900,cue,3", {"rate": 30}, [10, 30], [2, 3]),
    ("Start_time,Duration,Behavior,Start(s),Stop(s) 0,600,cue,10,12 0,600,cue,30,33", {}, [10, 30], [2, 3]),
    ("tone_time_ms,cue_onset,cue_offset 9000,10,12 29000,30,33", {}, [10, 30], [2, 3]),
    ("began,time(ms),event,Duration 9,1000,cue,2000 29,1000,cue,3000", {"origin": "began"}, [10, 30], [2, 3]),
    ("time,event,Offset 10,cue,12 30,cue,33", {"duration": "Offset"}, [10, 30], [2, 3]),
]


@pytest.mark.parametrize(("text", "options", "times", "durations"), TIMED)
def test_each_column_keeps_its_own_unit(text, options, times, durations, tmp_path):
    events = read(written(tmp_path, text), **options)
    assert_allclose(
        [events.time[events.name == "cue"], events.duration[events.name == "cue"]], [times, durations]
    )


def test_what_has_no_effect_or_is_no_session(tmp_path):
    with pytest.raises(td.InputError, match="status='len' has no effect"):
        read(written(tmp_path, "cue_time,len 1,2 5,2"), status="len")
    with pytest.raises(td.InputError, match="has its own unit"):
        read(written(tmp_path, "Time(s),event 1,cue"), rate=30)
    noise = pd.DataFrame({"time": np.arange(500) / 100, "ttl": np.random.default_rng(0).normal(size=500)})
    with pytest.raises(td.InputError, match="does not keep to two levels"):
        read(noise, lines="ttl")
    with pytest.raises(td.InputError, match="no parts of one session"):
        read([as_rows(session(seed)) for seed in (0, 1)])
    with pytest.raises(td.InputError, match="hold the animals"):
        read([pd.DataFrame({"time": [1], "event": "cue", "mouse": each}) for each in "AB"])
    sampled = pd.DataFrame({"time": np.arange(40) / 10, "event": "lick", "value": [0, 0, 1, 1, 0] * 8})
    with pytest.raises(td.InputError, match="lines='value'"):
        read(sampled)
    assert len(read(sampled, where={"event": "lick"}, ignore="event", lines="value")) == 8
    clocks = pd.DataFrame(
        {"session_time": np.arange(500) / 100, "time": np.arange(500) * 10, "dff": noise.ttl}
    )
    with pytest.raises(td.InputError, match="--recording-time"):
        td.lab.read_recording(clocks)
    with pytest.raises(td.InputError, match="No row"):
        read(
            [pd.DataFrame({"time": [1], "event": "cue"} | each) for each in ({}, {"mouse": "A"})],
            where={"mouse": "Z"},
        )


def test_a_dated_recording_is_fitted_on_its_logs_clock():
    rng, start = np.random.default_rng(0), pd.Timestamp("2021-03-30 10:00:00")
    times, samples = np.cumsum(rng.integers(50, 150, 30)) / 10, np.arange(-70, 3000) / 10
    log = pd.DataFrame(
        {"time": start + pd.to_timedelta(np.append(0, times), "s"), "event": ["open"] + ["reward"] * 30}
    )
    signal = np.isin(samples.round(1), times.round(1)) + 0.01 * rng.normal(size=len(samples))
    recording = pd.DataFrame({"time": start + pd.to_timedelta(samples + 0.05, "s"), "dff": signal})
    experiment = td.lab.Experiment(log, reward="reward")
    assert (
        td.lab.fit(experiment, recording, {"context": td.lab.Context()}, confirm_on=None).baseline_held_out_r2
        > 0.9
    )


def test_in_bids_the_standards_columns_win(tmp_path):
    events = read(
        written(tmp_path, "onset,duration,trial_type,time,volume 10,0,cue,0.4,5 20,0,reward,1.4,10")
    )
    assert events.time.tolist() == [10, 20]
    assert np.isnan(events.magnitude).all()
    assert events.readings[0].ignored == ("time", "volume")


def test_the_first_lick_after_each_delivery():
    names = ["lick", "drop", "lick", "lick", "drop", "drop", "lick", "drop"]
    events = td.lab.Events(np.arange(8), names, [np.nan, 2, np.nan, np.nan, 1, 4, np.nan, 9])
    consumed = events.first("lick", after="drop", name="consumed")
    is_new = consumed.name == "consumed"
    assert (consumed.time[is_new].tolist(), consumed.magnitude[is_new].tolist()) == ([2, 6, 6], [2, 1, 4])
    assert len(consumed) == 11


def test_days_in_one_file(tmp_path):
    days = td.lab.read_days(written(tmp_path, "session,time,event 10,1,cue 10,3,reward 9,1.5,cue"), "session")
    assert [each.time.tolist() for each in days] == [[1.5], [1, 3]]


def test_a_day_that_calls_its_reward_something_else():
    paid, water, extinction = (td.lab.Events([1, 3], ["cue", each]) for each in ("reward", "water", "cue"))
    with pytest.raises(
        td.InputError, match=r"Day 0 has no 'reward', but it has 'water'.*unrewarded_days=\[0\]"
    ):
        td.lab.Experiment([water, paid], reward="reward")
    renamed = [read(each, rename={"water": "reward"}) for each in (water, paid)]
    assert td.lab.Experiment(renamed, reward="reward").reward.sum() == 2
    assert td.lab.Experiment([water, paid], reward="reward", unrewarded_days=[0]).reward.sum() == 1
    assert td.lab.Experiment([paid, extinction], reward="reward").reward.sum() == 1


def test_long_logs_need_a_known_unit():
    table = pd.DataFrame({"time": [0, 91 * 3600], "event": "pellet"})
    with pytest.raises(td.InputError, match="unit="):
        read(table)
    assert np.ptp(read(table, unit="s").time) == 91 * 3600


MISTAKES = {
    "no column 'tiem'": {"time": "tiem"},
    "either unit or rate": {"unit": "ms", "rate": 10},
    "No row of .* has 'M9'": {"where": {"event": "M9"}},
    "no event 'water'": {"rename": {"water": "drop"}},
    "must name one column": {"event": ["a", "b"]},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_an_option_that_fits_nothing_is_refused(message):
    with pytest.raises(td.InputError, match=message):
        read(pd.DataFrame({"time": [1], "event": ["cue"]}), **MISTAKES[message])


def test_a_clock_beside_codes_is_not_taken_for_one_event():
    table = {"clock": [9.5, 12.0, 12.4, 20.0], "what": [15, 7, 5, 15]}
    with pytest.raises(td.InputError, match=r"'clock'.*--event.*'what'.*--ignore"):
        td.lab.read_events(table)
    assert list(td.lab.read_events(table, time="clock", event="what").name) == ["15", "7", "5", "15"]
    assert list(td.lab.read_events(table, ignore="what").name) == ["clock"] * 4


def test_event_is_refused_where_rows_have_no_time():
    table = {"cue_time": [1.5, 11.0], "reward_time": [2.5, 12.0], "side": ["left", "right"]}
    with pytest.raises(td.InputError, match="event='side' has no effect"):
        td.lab.read_events(table, event="side")


def test_two_logs_must_both_have_a_time_zone_or_neither():
    def log(event, zone):
        return pd.DataFrame({"time": [f"2024-01-01T10:00:0{k}{zone}" for k in (0, 5)], "event": event})

    with pytest.raises(td.InputError, match="time zone"):
        td.lab.read_events([log("cue", "+01:00"), log("lick", "")])
    events = td.lab.read_events([log("lick", "+00:00"), log("cue", "+01:00")])
    assert events.time[events.name == "cue"].tolist() == [0, 5]
    assert events.time[events.name == "lick"].tolist() == [3600, 3605]


def test_each_value_that_chooses_rows_must_be_in_some_table():
    table = pd.DataFrame({"time": [1, 2, 3], "event": ["cue", "reward", "lick"], "day": [1, 2, 2]})
    with pytest.raises(td.InputError, match="has '9' in 'day'"):
        td.lab.read_days(table, "day", where={"day": [1, 9]})
    with pytest.raises(td.InputError, match="has '9' in 'day'"):
        read([table[:1], table[1:]], where={"day": [1, 9]})
    assert len(read([table[:1], table[1:]], where={"day": [1, 2]})) == 3
    assert len(read([table[:1], table[1:]], where={"day": 2})) == 2


def test_a_day_may_lack_some_of_the_chosen_events():
    table = {"time": [1, 2, 3], "event": ["cue", "reward", "lick"]}
    events = read(table, where={"event": ["cue", "reward", "omission"]})
    assert list(events.name) == ["cue", "reward"]
    assert "has 'omission' in 'event'" in td.lab.describe(events)


def test_a_logs_rate_must_be_the_one_that_it_states():
    table = {"sample": [30, 60], "event": "cue", "fs": 30}
    assert list(read(table, rate=30).time) == [1, 2]
    assert list(read(table, rate=10, ignore="fs").time) == [3, 6]
    with pytest.raises(td.InputError, match=r"given as 10 Hz.*--ignore"):
        read(table, rate=10)


def test_dated_files_count_from_the_earliest_of_them():
    rewards = {"time": ["2024-03-20 12:01:00", "2024-03-20 12:02:00"], "event": "reward"}
    cues = {"time": ["2024-03-20 12:00:58", "2024-03-20 12:01:58"], "event": "cue"}
    assert list(read([rewards, cues]).time) == [0, 2, 60, 62]
