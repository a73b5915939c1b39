"""Making streams, sweeping and saving what is learned from them, and what is refused."""

import numpy as np
import pytest
import xarray as xr
from brian2 import Hz, ms, mV, second

import tdneuron as td
from tests.stream_reference import gap, on_ring, ring, uneven

RULE, TABLE = td.ContinuousTD(rate=0.3, tau=2, tau_z=0.5), td.Tabular()
TIME = np.arange(20) / 10
X = ring(TIME, 3)
EPISODE = td.tasks.RandomWalk(5).sample(1, seed=0)


def stream(**changes):
    return td.Stream(**{"time": TIME, "features": X, "reward_rate": X[:, 0]} | changes)


def spoiled(array, where, value):
    array = array.copy()
    array[where] = value
    return array


def test_quantities_are_seconds():
    timed = stream(
        time=TIME * 1000 * ms, reward_rate=X[:, 0] * Hz, reward_times=[500 * ms], max_gap=1 * second
    )
    swept = td.simulate(td.ContinuousTD(rate=0.3, tau=[1 * second, 2000 * ms], tau_z=500 * ms), timed, TABLE)
    assert (
        gap(swept.weights.sel(tau=2), td.simulate(RULE, stream(reward_times=[0.5]), TABLE).weights.values)
        < 1e-12
    )


def test_a_stream_is_safe_from_later_changes_to_its_arrays():
    x = X.copy()
    made = stream(features=x)
    x[:] = 0
    assert np.array_equal(made.features, X)


@pytest.mark.parametrize("model", [TABLE, td.ContinuousNeuron()])
def test_each_cell_of_a_sweep_is_its_own_simulation(model, tmp_path):
    runs = [[stream()], [on_ring(uneven(1, 0.1), features=ring(uneven(1, 0.1), 3)), stream()]]
    over = {"rate": [0.1, 0.5], "tau_z": [200, 700] * ms}
    result = td.sweep(RULE, runs, model, over, progress=False, workers=1, checkpoint=tmp_path)
    assert result.weights.dims == ("run", "rate", "tau_z", "feature")
    alone = td.simulate(td.ContinuousTD(rate=0.1, tau=2, tau_z=0.7), runs[1], model).weights
    assert gap(result.weights[1, 0, 1], alone.values) < 1e-12


def test_the_neurons_step_can_be_swept_and_repeated():
    result = td.sweep(
        RULE, stream(), td.ContinuousNeuron(), {"dt": [100, 30] * ms}, progress=False, record="V"
    )
    alone = td.simulate(RULE, stream(), td.ContinuousNeuron(dt=30 * ms), record="V")
    assert gap(result.V[1], alone.V.values) < 1e-12 < gap(result.V[0], alone.V.values)
    assert gap(td.repeat(result).V, result.V.values) < 1e-12


def test_workers_change_nothing_and_a_checkpoint_serves_only_its_own_streams(tmp_path):
    rule, long = td.ContinuousTD(rate=np.linspace(0.01, 0.3, 40), tau=2, tau_z=0.5), uneven(200, 0.01)
    for reward_rate in (1, 2, 1):
        given = on_ring(long, reward_rate=reward_rate)
        result = td.simulate(rule, given, TABLE, workers=2, checkpoint=tmp_path)
        xr.testing.assert_identical(result, td.simulate(rule, given, TABLE, workers=1))
    assert [len(list(folder.glob("*.npz"))) > 1 for folder in tmp_path.iterdir()] == [True, True]


@pytest.mark.parametrize(
    "streams",
    [
        stream(),
        stream(reward_rate=X),
        stream(reward_rate=X[:, :1], time=spoiled(TIME, -1, 50), max_gap=60),
        [[stream(reward_times=[1]), stream()], [stream(), stream(reward_times=[0.2, 0.1], rewards=[1, 2])]],
        [stream(reward_rate=X), stream(reward_rate=None, reward_times=[1], rewards=[[1, 2, 3]])],
    ],
)
def test_a_saved_result_runs_again(streams, tmp_path):
    result = td.simulate(RULE, streams, TABLE, 0.2, ["delta", "w"])
    td.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(td.repeat(td.load(tmp_path / "result.nc")), result)


def test_repeat_takes_another_model_or_stream():
    result, other = td.simulate(RULE, stream(), TABLE, 0.2), stream(reward_rate=1)
    for changes in ({"model": td.ContinuousNeuron()}, {"episodes": other}):
        direct = td.simulate(
            **{"rule": RULE, "episodes": stream(), "model": TABLE} | changes, initial_weights=0.2
        )
        assert gap(td.repeat(result, **changes).weights, direct.weights.values) < 1e-12


def test_features_that_are_the_reward_and_streams_that_recur_are_stored_once():
    time = np.arange(2000) / 50
    x = ring(time, 20)
    result = td.simulate(RULE, [td.Stream(time=time, features=x, reward_rate=x.copy())] * 3, TABLE)
    assert result.nbytes < 1.1 * x.nbytes


def test_gaps_are_split_at_or_bridged_only_on_request():
    time = TIME + 5 * (TIME > 0.75) + 5 * (TIME > 0.85)
    with pytest.raises(td.InputError, match=r"5.1 s between sample 7 .* sample 8.*split_at_gaps"):
        stream(time=time)
    assert len(stream(time=time, max_gap=5.1)) == 20
    first, last = td.Stream.split_at_gaps(time=time, features=X, reward_rate=TIME, reward_times=[11, 0.7])
    assert np.array_equal(first.features, X[:8])
    assert np.array_equal(last.reward_rate, TIME[9:])
    assert [first.reward_times.tolist(), last.reward_times.tolist()] == [[0.7], [11]]
    with pytest.raises(td.InputError, match="reward at 3 s falls in a gap"):
        td.Stream.split_at_gaps(time=time, features=X, reward_times=[3])


def test_samples_at_random_times_have_no_gap():
    time = np.cumsum(np.random.default_rng(0).exponential(0.02, 10_000))
    assert len(td.Stream.split_at_gaps(time=time, features=ring(time))) == 1


REFUSED = {
    "sample 5 is at 0.1 s": lambda: stream(time=spoiled(TIME, 5, 0.1)),
    "sample 5 is at 0.4 s": lambda: stream(time=spoiled(TIME, 5, 0.4)),
    r"time\[5\] is nan": lambda: stream(time=spoiled(TIME, 5, np.nan)),
    r"features\[7, 2\] is nan. Give sample 7": lambda: stream(features=spoiled(X, (7, 2), np.nan)),
    r"reward_rate\[3\] is inf": lambda: stream(reward_rate=spoiled(TIME, 3, np.inf)),
    "features has 19 samples and time has 20": lambda: stream(features=X[1:]),
    "reward_rate has 19 samples and time has 20": lambda: stream(reward_rate=X[1:]),
    r"features must be \(sample, feature\)": lambda: stream(features=TIME),
    "at least two times": lambda: stream(time=[0]),
    "time must be plain numbers or in second": lambda: stream(time=TIME * mV),
    "need reward_times": lambda: stream(rewards=TIME),
    r"reward_times\[1\] is 2.0 s, outside": lambda: stream(reward_times=[1, 2]),
    "a row for each of the 1 reward_times": lambda: stream(reward_times=[1], rewards=[1, 2]),
    "the same columns": lambda: stream(reward_rate=X, reward_times=[1]),
    "max_gap is 0.05 s": lambda: stream(max_gap=50 * ms),
    "tau_z must be more than 0": lambda: td.ContinuousTD(rate=1, tau=1, tau_z=0),
    "tau must be plain numbers or in second": lambda: td.ContinuousTD(rate=1, tau=1 * mV, tau_z=1),
    "rate must be a finite number of at least 0": lambda: td.ContinuousTD(rate=-1, tau=1, tau_z=1),
    "no steps for TDLambda": lambda: td.simulate(td.TDLambda(alpha=0.1, gamma=1, lam=0), [stream()], TABLE),
    "not from Episode": lambda: td.simulate(RULE, EPISODE, TABLE),
    "ContinuousTD runs only in simulate": lambda: td.act(RULE, td.tasks.RandomWalk(5), TABLE, 1),
    "runs only in simulate, on a Stream": lambda: td.build(RULE, stream(), td.ContinuousNeuron()),
    "PhasicNeuron cannot run ContinuousTD": lambda: td.simulate(RULE, stream(), td.PhasicNeuron()),
    "SpikingNeuron cannot run ContinuousTD": lambda: td.sweep(
        RULE, stream(), td.SpikingNeuron(), {"tau": [1]}
    ),
    "dwell applies only": lambda: td.simulate(RULE, stream(), td.ContinuousNeuron(dwell=100 * ms)),
    "method applies only": lambda: td.sweep(RULE, stream(), td.ContinuousNeuron(), {"method": ["euler"]}),
    "dt must divide dwell": lambda: td.simulate(
        td.TDLambda(alpha=0.1, gamma=1, lam=0.5), EPISODE, td.ContinuousNeuron(dt=30 * ms)
    ),
    "none of them empty": lambda: td.simulate(RULE, [], TABLE),
    "Stream 1 of run 0": lambda: td.simulate(RULE, [stream(), stream(reward_rate=X)], TABLE),
    "run 1 is not sampled": lambda: td.simulate(
        RULE, [[stream()], [stream(time=2 * TIME)]], TABLE, record="V"
    ),
    "it is 'td_error'": lambda: td.simulate(RULE, stream(), TABLE, record="td_error"),
    r"give one number, or shape \(3, 3\)": lambda: td.simulate(RULE, stream(reward_rate=X), TABLE, [1, 2, 3]),
    "true_values scores episodes": lambda: td.simulate(RULE, stream(), TABLE, true_values=[1, 2, 3]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_used_is_refused_by_name(message):
    with pytest.raises(td.InputError, match=message):
        REFUSED[message]()


def test_labelled_initial_weights_are_read_by_their_dimensions():
    start = xr.DataArray(np.arange(9.0).reshape(3, 3), dims=("feature", "cumulant"))
    still = td.ContinuousTD(rate=0, tau=2, tau_z=0.5)
    np.testing.assert_array_equal(td.simulate(still, stream(reward_rate=X), TABLE, start.T).weights, start)
