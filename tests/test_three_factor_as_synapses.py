"""ThreeFactorSynapses under the options and uses of `Synapses`, against plain ones that are written by hand."""

import gc

import brian2 as b2
import numpy as np
import pytest
from brian2 import Hz, ms, second
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.devices.device import all_devices

import tdneuron as td
from tests.marks import needs_compiler

pytestmark = pytest.mark.usefixtures("numpy_runtime")


@pytest.fixture(autouse=True)
def without_garbage_collection(monkeypatch):
    """Brian2 collects at each run to find unused objects, which takes longer than these runs do."""
    if "logging.warn_for_unused_objects" in b2.prefs:  # not in 2.9
        monkeypatch.setitem(b2.prefs, "logging.warn_for_unused_objects", False)


STEP = """
w += 40*Hz*dopamine_post*z*(12*ms)*(1 - exp(-dt/(12*ms)))
z *= exp(-dt/(12*ms))
x *= exp(-dt/(4*ms))
y *= exp(-dt/(11*ms))
"""


def cells(name, rng, clock):
    """Their spikes, bursts and dopamine are drawn beforehand, so that twin networks get the same."""
    drawn = b2.TimedArray(rng.random((400, 5)), dt=1 * ms, name=f"{name}_drawn")
    return b2.NeuronGroup(
        5,
        "dopamine = drawn(t, (i + 1) % 5) - 0.3 : 1 (constant over dt)\nreceived : 1\ntotal : 1",
        threshold="drawn(t, i) < 0.15",
        reset="",
        events={"burst": "drawn(t, i) > 0.9"},
        namespace={"drawn": drawn},
        clock=clock,
        name=name,
    )


class Side:
    """One of two networks that differ only in how their synapses are written. Each feature changes both alike."""

    def __init__(self, ours, features, seed):
        self.rng, self.clock = np.random.default_rng(seed), b2.Clock(1 * ms, name="steps")
        source_clock = b2.Clock(0.5 * ms, name="fast") if "faster source" in features else self.clock
        self.pre, self.post = cells("inputs", self.rng, source_clock), cells("outputs", self.rng, self.clock)
        ends = (self.pre[1:], self.post[2:]) if "subgroups" in features else (self.pre, self.post)
        self.model, self.on_pre, self.on_post = "count : 1", {"pre": "received_post += w"}, {}
        self.options, self.read = {"name": "plastic", "clock": self.clock}, ["w", "z", "count"]
        self.features, self.others = features, []
        self.apply(OPTIONS)
        self.synapses = (self._ours if ours else self._plain)(*ends)
        sizes = [len(end) for end in ends]
        i, j = np.divmod(np.arange(np.prod(sizes)), sizes[1])
        repeats = 2 if "multisynaptic" in features else 1
        self.synapses.connect(i=i, j=j, n=repeats)
        self.size = repeats * len(i)
        self.synapses.w = self.rng.random(self.size)
        self.monitor = b2.StateMonitor(self.synapses, self.read, record=range(self.size), name="monitor")
        self.apply(USES)
        self.network = b2.Network(self.pre, self.post, self.synapses, self.monitor, *self.others)

    def _ours(self, source, target):
        pairs = td.STDP(depression=1.3, tau_pre=4 * ms, tau_post=11 * ms, nearest="nearest" in self.features)
        return td.ThreeFactorSynapses(
            source,
            target,
            self.model,
            self.on_pre,
            on_post=self.on_post,
            modulator="dopamine",
            learning_rate=40 * Hz,
            tau_z=12 * ms,
            eligibility=pairs,
            clock_driven="clock_driven" in self.features,
            bounds=(0.1, 0.9) if "bounds" in self.features else None,
            **self.options,
        )

    def _plain(self, source, target):
        bump = "= 1" if "nearest" in self.features else "+= 1"
        synapses = b2.Synapses(
            source,
            target,
            self.model + "\nw : 1\nz : 1\nx : 1\ny : 1",
            on_pre=self.on_pre | {"pre": f"{self.on_pre['pre']}\nx {bump}\nz -= 1.3*y"},
            on_post=self.on_post | {"post": f"{self.on_post.get('post', '')}\ny {bump}\nz += x"},
            **self.options,
        )
        bound = "w = clip(w, 0.1, 0.9)" if "bounds" in self.features else ""
        synapses.run_regularly(STEP + bound, when="after_groups", name="plain_step")
        return synapses

    def apply(self, table):
        for name, change in table.items():
            if name in self.features:
                change(self)

    def run(self, milliseconds):
        self.network.run(milliseconds * ms, namespace={})

    def play(self):
        self.run(45)
        self.apply(BETWEEN_RUNS)
        self.run(45)
        return self

    def results(self):
        found = {name: getattr(self.synapses, name)[:] for name in ("w", "z", "count")}
        found |= {f"recorded {name}": getattr(self.monitor, name)[:] for name in self.read}
        found |= {name: getattr(self.post, name)[:] for name in ("received", "total")}
        return {name: np.array(values) for name, values in found.items()}  # views die with their synapses


def option(key, value):
    return lambda side: side.options.update({key: side.options.get(key, {}) | value})


def equations(text, on_pre="", read=()):
    def change(side):
        side.model += "\n" + text
        side.on_pre["pre"] += "\n" + on_pre
        side.read += read

    return change


def several_pathways(side):
    side.on_pre["late"] = "count += w; z *= 0.9"
    side.on_post["echo"] = "count -= z"
    option("delay", {"late": 3 * ms, "echo": 2 * ms})(side)


def multisynaptic(side):
    side.options["multisynaptic_index"] = "contact"
    side.on_pre["pre"] += "\nz += 0.1*contact"


def delays(pathway):
    def change(side):
        if pathway not in side.options.get("delay", {}):
            getattr(side.synapses, pathway).delay = side.rng.integers(0, 5, side.size) * ms

    return change


def other_synapses(side):
    code = "w_post += 0.01*z_post; z_post *= 0.5"
    other = b2.Synapses(side.pre, side.synapses, on_pre=code, clock=side.clock, name="other")
    other.connect(i=[0, 3], j=[7, 2])
    other.pre.order = 5
    side.others.append(other)


def linked(side):
    if isinstance(side.synapses, td.ThreeFactorSynapses):
        scaler = b2.NeuronGroup(2, "w_seen : 1 (linked)", clock=side.clock, name="scaler")
        scaler.w_seen = b2.linked_var(side.synapses, "w", index=[9, 4])
        scaler.run_regularly("w_seen *= 0.99", when="end", order=3)
    else:  # Brian2 cannot link to an array of plain synapses
        scaler = b2.Synapses(side.pre, side.synapses, clock=side.clock, name="scaler")
        scaler.connect(i=0, j=[9, 4])
        scaler.run_regularly("w_post *= 0.99", when="end", order=3)
    side.others.append(scaler)


def joining_later(change):
    def later(side):
        if change.__name__.replace("_", " ") not in side.features:
            side.others.clear()
            change(side)
            side.network.add(*side.others)

    return later


def python_in_the_loop(side):
    def meddle():
        side.synapses.count["w > 0.5"] = "count + z"
        side.synapses.w[1] = 0.5 + 0.1 * np.tanh(side.synapses.z[3])

    side.others.append(b2.NetworkOperation(meddle, dt=15 * ms, when="end", name="meddle"))


def detour(side):
    side.network.store()
    side.synapses.w = 0.7
    side.run(15)
    side.network.restore()


def pause(part):
    def change(side):
        part(side.synapses).active = False
        side.run(15)
        part(side.synapses).active = True

    return change


def halve_dt(side):
    side.clock.dt = 0.5 * ms


OPTIONS = {
    "pre delay": option("delay", {"pre": 2 * ms}),
    "post delay": option("delay", {"post": 3 * ms}),
    "pre event": option("on_event", {"pre": "burst"}),
    "post event": option("on_event", {"post": "burst"}),
    "on_post": lambda side: side.on_post.update(post="count += z*w"),
    "several pathways": several_pathways,
    "multisynaptic": multisynaptic,
    "summed": equations("total_post = w + z : 1 (summed)"),
    "subexpression": equations(
        "both = half + w : 1\nhalf = z/2 : 1", "count += both; z += 0.1; count += half", ["both"]
    ),
    "constant over dt": equations("held = w*z : 1 (constant over dt)", "count += held"),
    "own equation": equations("dslow/dt = (w - slow)/(9*ms) : 1 (clock-driven)", read=["slow"]),
    "event-driven": equations("dused/dt = -used/(9*ms) : 1 (event-driven)", "used += 1; count += used"),
    "lastupdate": equations("dq/dt = -q/ms : 1 (event-driven)", "count += (t - lastupdate)/ms"),
}
USES = {
    "pre delays": delays("pre"),
    "post delays": delays("post"),
    "post first": lambda side: setattr(side.synapses.post, "order", -2),
    "run_regularly": lambda side: side.synapses.run_regularly("z -= 0.1*w", dt=5 * ms, order=1),
    "other synapses": other_synapses,
    "linked": linked,
    "python in the loop": python_in_the_loop,
}
BETWEEN_RUNS = {
    "restore": detour,
    "inactive": pause(lambda synapses: synapses),
    "post inactive": pause(lambda synapses: synapses.post),
    "post delays later": delays("post"),
    "other synapses later": joining_later(other_synapses),
    "linked later": joining_later(linked),
    "set_states": lambda side: side.synapses.set_states({"z": side.synapses.get_states()["w"]}),
    "dt": halve_dt,
}
FEATURES = [*OPTIONS, *USES, *BETWEEN_RUNS, "subgroups", "faster source", "nearest", "clock_driven", "bounds"]
NOT_FACTORED = {
    *("post delay", "post delays", "post delays later", "clock_driven", "bounds", "lastupdate"),
    *("other synapses", "other synapses later", "linked", "linked later"),
}


def assert_same(ours, plain):
    for name, expected in plain.items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-9, atol=1e-9, equal_nan=False, err_msg=name)
    assert np.ptp(plain["recorded w"], axis=1).max() > 0.05


def compare(features, seed):
    ours = Side(True, features, seed).play()
    assert ours.synapses.clock_driven == bool(NOT_FACTORED & features)
    assert_same(ours.results(), Side(False, features, seed).play().results())


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature(feature):
    compare({feature}, seed=0)


def mixture(seed):
    """Even seeds keep to the factored form, which a free choice would seldom do."""
    allowed = [name for name in FEATURES if seed % 2 or name not in NOT_FACTORED]
    return set(np.random.default_rng(seed).choice(allowed, 9, replace=False).tolist())


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 60))]
)
def test_mixtures_of_features(seed):
    compare(mixture(seed), seed)


# No delays with a change of dt: Brian2's two devices then disagree about the spikes that are on their way.
COMPILED = {
    "factored": {"subgroups", "post event", "summed", "subexpression", "post inactive", "dt"},
    "switching": {"subgroups", "nearest", "post delays later", "other synapses later", "linked later"},
}


@needs_compiler
@pytest.mark.slow
@pytest.mark.parametrize("case", COMPILED)
def test_on_standalone(case, tmp_path, monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.cpp.extra_compile_args_gcc", ["-w", "-O0"])
    plain = Side(False, COMPILED[case], seed=1).play().results()
    b2.set_device("cpp_standalone", build_on_run=False)
    try:
        ours = Side(True, COMPILED[case], seed=1).play()
        b2.device.build(directory=str(tmp_path), with_output=False)
        assert ours.synapses.clock_driven == (case == "switching")
        assert_same(ours.results(), plain)
    finally:
        b2.device.reinit()
        b2.set_device("runtime")


def one_pair(post_at=20, dt=1 * ms, **options):
    """A presynaptic spike at 10 ms, under a constant modulator of 1."""
    clock = b2.Clock(dt)
    pre, post = (b2.SpikeGeneratorGroup(1, [0], [at] * ms, clock=clock) for at in (10, post_at))
    options = {"modulator": "1", "eligibility": td.STDP(), "tau_z": 1 * second} | options
    synapses = td.ThreeFactorSynapses(pre, post, learning_rate=1 * Hz, **options)
    synapses.connect()
    return b2.Network(pre, post, synapses), synapses


def learned(gap_ms, since_ms):
    """w, some time after a pair has raised z."""
    return np.exp(-gap_ms / 20) * -np.expm1(-since_ms / 1000)


@pytest.mark.parametrize("clock_driven", [False, True])
def test_a_delay_can_turn_depression_into_potentiation(clock_driven):
    network, synapses = one_pair(post_at=5, clock_driven=clock_driven)
    synapses.post.delay = 10 * ms
    network.run(40 * ms)
    assert synapses.w[0] == pytest.approx(learned(5, 24), abs=1e-12)


def test_a_trace_too_fast_to_fold():
    network, synapses = one_pair(post_at=11, eligibility=td.STDP(tau_pre=0.5 * ms))
    network.run(40 * ms)
    assert synapses.clock_driven
    assert synapses.w[0] == pytest.approx(np.exp(-2) * -np.expm1(-0.028), abs=1e-12)


def test_a_delay_of_zero_keeps_the_factored_form():
    _, synapses = one_pair()
    synapses.post.delay = 0 * ms
    assert not synapses.clock_driven


@pytest.mark.parametrize("clock_driven", [False, True])
def test_states_carry_a_pair_in_progress_to_other_synapses(clock_driven):
    network, synapses = one_pair()
    network.run(15 * ms)
    states = synapses.get_states(read_only_variables=False)
    assert {"w", "z"} <= states.keys()
    assert not [name for name in states if name.endswith(("_stored", "_kept", "_decay"))]
    later, twin = one_pair(post_at=5, dt=0.5 * ms, clock_driven=clock_driven)
    twin.set_states(states)
    later.run(8 * ms)
    # The trace has decayed for four whole steps before the copy, and for eleven half steps after it.
    assert twin.w[0] == pytest.approx(learned(9.5, 2.5), abs=1e-12)


@pytest.mark.parametrize("model", ["", "dz/dt = -z/tau_z : 1"])
def test_a_monitor_of_everything_records_w_and_z(model):
    network, synapses = one_pair(model=model + "\nown : 1")
    monitor = b2.StateMonitor(synapses, True, record=True)
    modulator = b2.StateMonitor(synapses, "modulator", record=True)
    network.add(monitor, modulator)
    network.run(40 * ms)
    assert set(monitor.record_variables) == {"w", "z", "own"}
    assert (monitor.w[0, -1], modulator.modulator[0, -1]) == pytest.approx((learned(10, 18), 1), abs=1e-12)


def test_others_can_write_while_the_synapses_are_inactive():
    network, synapses = one_pair()
    other = b2.Synapses(synapses.source, synapses, on_pre="w_post += 1", clock=synapses.clock)
    other.connect(i=0, j=0)
    network.add(other)
    synapses.active = False
    network.run(40 * ms)
    assert (synapses.w[0], other.w_post[0]) == (1, 1)


def test_others_can_sum_into_the_trace():
    network, synapses = one_pair(eligibility=None)
    other = b2.Synapses(synapses.source, synapses, "z_post = 0.25 : 1 (summed)", clock=synapses.clock)
    other.connect(i=0, j=0, n=2)
    network.add(other)
    network.run(40 * ms)
    assert synapses.w[0] == pytest.approx(40 * 0.5 * -np.expm1(-0.001), abs=1e-12)


def test_the_factored_form_returns_when_the_other_group_is_gone():
    _, synapses = one_pair()
    reader = b2.NeuronGroup(1, "seen : 1 (linked)")
    reader.seen = b2.linked_var(synapses, "w")
    assert synapses.clock_driven
    del reader
    gc.collect()
    assert not synapses.clock_driven


def test_dopamine_goes_on_while_the_synapses_are_inactive():
    silent = b2.SpikeGeneratorGroup(1, [], [] * ms, dt=1 * ms)
    pool = td.DopaminePool(silent, baseline=5 * Hz, tau=20 * ms)
    network, synapses = one_pair(modulator=pool, weight_unit=Hz)
    network.add(silent)
    synapses.active = False
    network.run(40 * ms)
    synapses.active = True
    network.run(1 * ms)
    mean_level = 5 * 20 * (np.exp(-40 / 20) - np.exp(-41 / 20))
    assert synapses.modulator_[0] == pytest.approx(mean_level - 5, abs=1e-12)


def test_synapses_added_between_runs_start_from_nothing():
    network, synapses = one_pair()
    network.run(30 * ms)
    synapses.connect()
    network.run(10 * ms)
    assert synapses.w[:] == pytest.approx([learned(10, 19), 0], abs=1e-12)


def test_a_run_that_an_exception_ends_loses_nothing():
    def fail(t):
        if t > 29.5 * ms:
            raise LookupError

    network, synapses = one_pair()
    network.add(b2.NetworkOperation(fail, clock=synapses.clock))
    with pytest.raises(LookupError):
        network.run(40 * ms)
    synapses.connect()
    assert synapses.w[:] == pytest.approx([learned(10, 9), 0], abs=1e-12)


def test_restore_takes_back_a_change_of_dt():
    network, synapses = one_pair()
    network.store()
    for _ in range(2):
        network.restore()
        synapses.clock.dt = 0.5 * ms
        network.run(40 * ms)
        assert synapses.w[0] == pytest.approx(learned(10, 19.5), abs=1e-12)


def test_a_much_shorter_dt_does_not_cut_a_run_short():
    network, synapses = one_pair(eligibility=None, tau_z=np.inf * second)
    synapses.z, synapses.clock.dt = 1, 0.01 * ms
    network.run(0.5 * ms)
    assert synapses.w[0] == pytest.approx(0.0005, abs=1e-15)


def test_another_device_is_refused(monkeypatch):
    class CUDAStandaloneDevice(CPPStandaloneDevice):
        pass

    monkeypatch.setitem(all_devices, "mock_cuda", CUDAStandaloneDevice())
    b2.set_device("mock_cuda", build_on_run=False)
    try:
        with pytest.raises(td.InputError, match="cannot run on a CUDAStandaloneDevice"):
            one_pair()
    finally:
        b2.set_device("runtime")


def test_a_schedule_that_does_not_begin_with_start_is_refused():
    network, _ = one_pair()
    network.schedule = ["synapses", "start", "groups", "thresholds", "resets", "end"]
    with pytest.raises(b2.BrianObjectException) as caught:
        network.run(1 * ms)
    assert 'begins with "start"' in str(caught.value.__cause__)


def test_single_precision_for_w_is_refused():
    with pytest.raises(td.InputError, match="double precision"):
        one_pair(dtype={"w": np.float32})
