"""What we rely on in Brian2 beyond its user guide. A failure here names what a new release has changed."""

import gc
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import brian2 as b2
import filelock
import numpy as np
import pytest
from brian2 import ms, mV
from brian2.codegen.runtime.cython_rt.extension_manager import CythonExtensionManager
from brian2.devices.device import all_devices
from brian2.utils.logger import catch_logs

from tdneuron.backends import brian_internals as internals
from tdneuron.backends import devices, garbage, schedule, standalone_build
from tdneuron.backends.schedule import POST, PRE, SAME, Circuit, link, link_for_writing
from tests.marks import needs_compiler

pytestmark = pytest.mark.usefixtures("numpy_runtime")


class Aliased(internals.ExtensibleSynapses):
    """Three synapses, whose w is the array `kept`, onto cells 1, 1 and 0."""

    def __init__(self, model="w : 1", **options):
        self.refreshed = []
        clock = b2.Clock(1 * ms)
        group = b2.SpikeGeneratorGroup(2, [1], [2] * ms, clock=clock)
        self.cells = b2.NeuronGroup(2, "level : 1\ngain : 1 (shared)", clock=clock)
        self.cells.level, self.cells.gain = [10, 20], 2
        super().__init__(group, group, model, clock=clock, **options)
        self.connect(i=0, j=[1, 1, 0])
        self.w = [1, 2, 3]

    def _arrays_for(self, equations):
        return internals.without(equations, ["w"]) + b2.Equations("kept : 1")

    def _add_variables(self):
        internals.add_alias(self, "w", "kept")
        for name in ("level", "gain"):
            internals.add_cell_variable(self, self.cells, name)

    def _refresh(self):
        self.refreshed.append(True)

    def simulate(self, steps, *others):
        b2.Network(self, self.source, self.cells, *others).run(steps * ms, namespace={})


@pytest.fixture
def standalone():
    b2.set_device("cpp_standalone", build_on_run=False)
    yield b2.get_device()
    b2.device.reinit()
    b2.set_device("runtime")


def test_brians_own_devices():
    ours = [all_devices[name] for name in ("runtime", "cpp_standalone")]
    derived = type("Derived", (type(ours[1]),), {})()
    assert [internals.is_brians_own(device) for device in (*ours, derived)] == [True, True, False]
    assert internals.is_runtime(b2.NeuronGroup(1, ""))


def test_declaring_synapses_to_standalone(standalone):
    group = b2.NeuronGroup(1, "")
    synapses = b2.Synapses(group, group)
    internals.declare_synapses([group, synapses])
    assert standalone.synapses == {synapses}
    assert not internals.is_runtime(group)


def test_retiming_a_clock_as_a_run_begins():
    times = []
    leader = b2.NeuronGroup(1, "", dt=1 * ms)
    follower = b2.NetworkOperation(lambda t: times.append(round(float(t / ms))), dt=7 * ms)

    class Retimer(internals.RunHooks):
        def before_run(self, run_namespace):
            internals.retime(follower.clock, leader.clock, 4)

    network = b2.Network(leader, follower)
    network.run(5 * ms)
    network.add(Retimer(leader, "retimer"))
    network.run(6 * ms)
    network.run(6 * ms)
    assert times == [0, 8, 12, 16]


def test_questions_about_groups():
    group = b2.NeuronGroup(5, "v : volt\ng : 1 (shared)", events={"burst": "v > 0*mV"})
    assert [internals.whole_group(each).name for each in (group, group[2:])] == [group.name] * 2
    assert [internals.first_index(each) for each in (group, group[2:])] == [0, 2]
    assert [internals.has_fixed_size(each) for each in (group, Aliased(), 3)] == [True, False, False]
    assert [internals.emits(group, event) for event in ("burst", "spike")] == [True, False]
    assert internals.variable_names(group) & {"v", "u", "N"} == {"v", "N"}
    assert internals.equations_of(group).names == {"v", "g"}
    given = b2.NeuronGroup(1, "", codeobj_class=b2.NumpyCodeObject)
    assert [internals.code_target(each) for each in (group, given)] == [None, b2.NumpyCodeObject]
    links = [b2.linked_var(group, name) for name in "vg"]
    assert [internals.links_to_shared(each) for each in links] == [False, True]
    assert [internals.link_dimensions(each) for each in links] == [mV.dim, internals.DIMENSIONLESS]
    assert isinstance(links[0], internals.LinkedVariable)


def test_arrays_and_read_only_variables():
    group = b2.NeuronGroup(2, "v : volt")
    internals.array_of(group, "v")[1] = 0.003
    assert group.v[1] == 3 * mV
    internals.make_read_only(group, "v")
    with pytest.raises(TypeError, match="read-only"):
        group.v = 0


@pytest.mark.parametrize("subexpressions", [False, True])
@pytest.mark.parametrize("read_only", [False, True])
def test_state_names_are_brians(subexpressions, read_only):
    group = b2.NeuronGroup(2, "dv/dt = xi/sqrt(ms) : 1\nu = 2*v : 1")
    theirs = group.get_states(subexpressions=subexpressions, read_only_variables=read_only)
    assert internals.state_names(group, subexpressions, read_only) == list(theirs)
    assert "w" in internals.state_names(Aliased(), subexpressions, read_only)


def test_equations_from_parts():
    made = internals.parameters([("a", mV.dim, ["shared"]), ("b", mV.dim, [])])
    made = internals.without(made, ["b"]) + internals.derivatives([("v", mV.dim, "a/ms")])
    written = b2.Equations("a : volt (shared)\ndv/dt = a/ms : volt (clock-driven)")
    assert {name: str(made[name]) for name in made} == {name: str(written[name]) for name in written}


def test_text_tools():
    assert internals.get_identifiers("a*exp(1e3*b)") == {"a", "exp", "b"}
    assert internals.word_substitute("a + ab", {"a": "c"}) == "c + ab"
    assert internals.parse_statement("a += b # why")[:3] == ("a", "+=", "b")
    assert internals.get_unit(mV.dim) == b2.volt
    with pytest.raises(internals.EquationError):
        b2.Equations("a b c")


def test_the_names_that_brian_defines():
    assert internals.DEFAULT_CONSTANTS.keys() >= {"pi", "e", "inf"}
    assert {"exp", "clip", "rand", "int"} <= internals.DEFAULT_FUNCTIONS.keys()
    assert internals.DEFAULT_UNITS["ms"] == ms
    assert {"exact", "euler", "rk4"} <= set(internals.method_names())


def test_dimensions_from_the_powers_of_base_units():
    assert internals.get_or_create_dimension([2, 1, -3, -1, 0, 0, 0]) is mV.dim  # m² kg / (s³ A)
    assert [mV.dim.get_dimension(unit) for unit in ("m", "kg", "s", "A")] == [2, 1, -3, -1]
    assert internals.get_or_create_dimension([0] * 7) is internals.DIMENSIONLESS


def test_differentiating_an_expression():
    slope = internals.str_to_sympy("a*delta**2 + b").diff(internals.str_to_sympy("delta"))
    assert eval(internals.sympy_to_str(slope), {"a": 3, "delta": 5}) == 30


def test_the_parts_of_equations():
    equations = b2.Equations("dv/dt = u/tau : volt (clock-driven)\nu = -a : volt\na : volt")
    kinds = [internals.DIFFERENTIAL_EQUATION, internals.SUBEXPRESSION, internals.PARAMETER]
    assert [equations[name].type for name in "vua"] == kinds
    assert (equations.diff_eq_names, equations.identifiers) == ({"v"}, {"tau"})
    v = equations["v"]
    assert (v.varname, v.dim, v.expr.code, v.flags) == ("v", mV.dim, "u/tau", ["clock-driven"])
    assert str(internals.SingleEquation(v.type, v.varname, v.dim, expr=v.expr, flags=v.flags)) == str(v)
    [(name, written_out)] = equations.get_substituted_expressions()
    assert (name, eval(written_out.code, {"a": 6, "tau": 2})) == ("v", -3)


def test_equations_that_cannot_be_integrated():
    square = b2.Equations("dv/dt = v**2/ms : 1")
    internals.check_integrable(square, "euler")
    with pytest.raises(internals.UnsupportedEquationsException):
        internals.check_integrable(square, "exact")
    with pytest.raises(b2.DimensionMismatchError):
        internals.check_integrable(b2.Equations("dv/dt = v : 1"), "euler")


@pytest.mark.parametrize(("when", "seen"), [("before_groups", 1), ("end", 0)])
def test_moving_a_groups_integration(when, seen):
    group = b2.NeuronGroup(1, "dv/dt = 1/ms : 1\nseen : 1", method="euler", dt=1 * ms)
    group.run_regularly("seen = v", when="before_groups", order=1)
    internals.schedule_integration(group, when, 0)
    b2.Network(group).run(1 * ms, namespace={})
    assert (group.v[0], group.seen[0]) == (1, seen)


def test_units_of_code():
    group = b2.NeuronGroup(1, "v : volt")
    assert internals.expression_dimensions(group, "v/tau", {"tau": 1 * ms}) is (mV / ms).dim
    internals.check_statement_units(group, "v += step", {"step": 1 * mV})
    with pytest.raises(b2.DimensionMismatchError):
        internals.check_statement_units(group, "v += step", {"step": 1 * ms})


def test_blocks_run_in_order():
    synapses = Aliased()
    blocks = internals.Blocks(synapses, clock=synapses.clock)
    blocks.set_code((synapses, "kept += level"), (synapses, ""), (synapses.cells, "level = 0"))
    synapses.simulate(2, blocks)
    assert list(synapses.w) == [21, 22, 13]


def test_hooks_come_first_and_stay_active():
    synapses, calls = Aliased(), []

    class Hooks(internals.RunHooks):
        def before_run(self, run_namespace):
            calls.append((self.owner.name, self.is_first(), len(early.code_objects)))

        def after_run(self):
            calls.append("after")

    early = synapses.cells.run_regularly("level += 1", when="before_start", order=-1000)
    internals.contain(synapses, Hooks(synapses, "hooks"))
    synapses.active = False
    synapses.simulate(1)
    assert calls == [(synapses.name, True, 0), "after"]


@pytest.mark.parametrize(("each_synapse", "expected"), [("", [1, 2, 3]), ("kept += level", [21, 22, 3])])
def test_a_pathway_with_statements_for_cells(each_synapse, expected):
    synapses = Aliased(on_post="kept = 0")
    pathway = internals.CellPathway.convert(synapses.post, synapses.cells, delay_given=False)
    pathway.set_code(each_synapse, "level += 1")
    synapses.simulate(4)
    assert (list(synapses.w), list(synapses.cells.level)) == (expected, [10, 21])
    assert not pathway.is_delayed()
    pathway.delay[1] = 1 * ms
    assert pathway.is_delayed()


def test_a_delay_is_noticed_on_standalone(standalone):
    synapses = Aliased(on_post="kept = 0")
    pathway = internals.CellPathway.convert(synapses.post, synapses.cells, delay_given=False)
    assert not pathway.is_delayed()
    pathway.delay = "j*ms"
    assert pathway.is_delayed()


def test_changing_a_pathways_code():
    synapses = Aliased(on_post="kept = 0")
    internals.set_pathway_code(synapses.post, "kept = 7")
    synapses.simulate(4)
    assert list(synapses.w) == [7, 7, 3]


@pytest.mark.parametrize(
    "use", [lambda s: s.w[0], lambda s: setattr(s, "w", 1), lambda s: setattr(s, "own", "w")]
)
def test_each_use_from_python_refreshes(use):
    synapses = Aliased("w : 1\nown : 1")
    synapses.refreshed.clear()
    use(synapses)
    assert synapses.refreshed


def test_variables_and_expressions_of_the_cell():
    synapses = Aliased()
    assert list(internals.evaluate(synapses, "kept + gain*level")) == [41, 42, 23]
    internals.add_cell_expression(synapses, "scaled", "gain*level", internals.DIMENSIONLESS)
    monitor = b2.StateMonitor(synapses, "scaled", record=True)
    synapses.simulate(1, monitor)
    assert list(monitor.scaled[:, 0]) == [40, 40, 20]


@pytest.mark.parametrize(
    ("model", "meaning", "name", "expected"),
    [
        ("w : 1\nheld = w : 1 (constant over dt)", "kept + level", "held", [21, 22, 13]),
        ("dw/dt = 1/ms : 1 (clock-driven)", "kept", "kept", [2, 3, 4]),
    ],
)
def test_redefining_a_name_for_the_models_code(model, meaning, name, expected):
    synapses = Aliased(model)
    internals.redefine_in_equations(synapses, {"w": meaning})
    synapses.simulate(1)
    assert getattr(synapses, name)[:] == pytest.approx(expected)


def test_a_monitor_records_an_expression_instead():
    synapses = Aliased("w : 1\ntwice = 2*w : 1", on_pre="kept += 0")
    assert not internals.outside_users(synapses, ["kept"])
    monitor = b2.StateMonitor(synapses, ["w", "twice"], record=[2, 0])
    assert [user.name for user in internals.outside_users(synapses, ["kept"])] == [monitor.name]
    assert internals.is_monitor_of(monitor, synapses)
    for _ in range(2):
        internals.record_instead(monitor, synapses, {"kept": "kept + level"})
    synapses.simulate(1, monitor)
    np.testing.assert_array_equal([monitor.w[:, 0], monitor.twice[:, 0]], [[13, 21], [26, 42]])


def test_other_synapses_are_allowed_to_write():
    synapses = Aliased()
    other = b2.Synapses(synapses.source, synapses, on_pre="w_post += 5", clock=synapses.clock)
    other.connect(i=1, j=2)
    for user in internals.outside_users(synapses, ["kept"]):
        assert not internals.is_monitor_of(user, synapses)
        internals.allow_writing(user, synapses, ["kept"])
    synapses.simulate(4, other)
    assert list(synapses.w) == [1, 2, 8]


# Circuits whose operations have a fixed order


def one_group(equations, **options):
    """A circuit of three cells, with a time step of one second."""
    circuit = Circuit({"cells": 3, "others": 2})
    return circuit, circuit.group("cells", equations, circuit.clock("steps"), **options), circuit["steps"]


def test_operations_run_as_written_and_not_by_name():
    circuit, cells, clock = one_group("dv/dt = 1/second : 1", method="euler")
    circuit.then("z", cells, "v += i", clock)
    circuit.then_integrate(cells)
    circuit.then("a", cells, "v *= 10", clock)
    circuit.call("put", lambda: circuit.array("cells.v").put(0, 7), clock, before="a")
    devices.run(circuit, 1)
    assert list(cells.v) == [70, 20, 30]


def test_an_operation_on_listed_members():
    circuit, cells, clock = one_group("v : 1")
    circuit.group("others", "member : integer", clock).member = [2, 0]
    circuit.then("raise", cells, "v += 1 + i", clock, only=circuit.variable("others.member"))
    devices.run(circuit, 1)
    assert list(cells.v) == [1, 0, 3]


def test_an_event_on_a_clock_of_its_own():
    circuit, cells, _ = one_group("count : 1", events={"odd": "i == 1"})
    circuit.then_on("odd", cells, "count += 1", circuit.clock("slow", 2))
    devices.run(circuit, 6)
    assert list(cells.count) == [0, 3, 0]


def test_links_by_each_kind_of_index():
    circuit, cells, clock = one_group("v : 1\ngain : 1 (shared)")
    cells.v, cells.gain = [1, 2, 3], 10
    synapses = circuit.add(b2.Synapses(cells, cells, "seen : 1", clock=clock))
    synapses.connect(i=[2, 0], j=[1, 2])
    own = circuit.group("others", "v : 1\ngain : 1 (shared)", clock)
    own.v = [1, 2]
    for name, group, index in [("own", own, SAME), ("source", cells, PRE), ("sink", cells, POST)]:
        link(synapses, group, index, **{name: "v", f"{name}_gain": "gain"})
    circuit.then("see", synapses, "seen = own + source_gain*source + 100*sink", clock)
    devices.run(circuit, 1)
    assert list(synapses.seen) == [231, 312]


def test_a_linked_write_goes_where_the_index_points_at_the_end():
    circuit, cells, clock = one_group("v : 1")
    others = circuit.group("others", "member : integer", clock)
    link_for_writing(others, cells, "member", there="v")
    circuit.then("write", others, "there = 5 + i\nmember = 2 - i", clock)
    devices.run(circuit, 1)
    assert list(cells.v) == [0, 6, 5]


@pytest.mark.parametrize(("excused", "n_warnings"), [(False, 1), (True, 0)])
def test_a_group_that_is_never_to_run_brings_no_warning(excused, n_warnings):
    group = b2.NeuronGroup(1, "", name="left_out")
    if excused:
        schedule.never_to_run(group)
    with catch_logs() as logs:
        del group
        gc.collect()
    assert sum("'left_out'" in message for *_, message in logs) == n_warnings


# Devices


def test_a_callers_device_keeps_its_options_and_clock(standalone):
    clock, options = standalone.defaultclock, dict(standalone.build_options)
    with devices.runtime("numpy"):
        assert internals.is_runtime(b2.NeuronGroup(1, "", dt=1 * ms))
    assert b2.get_device() is standalone
    assert (standalone.build_on_run, standalone.build_options) == (False, options)
    assert standalone.defaultclock is clock


@pytest.mark.parametrize("name", ["rand_buffer_index", "randn_buffer_index", "rand_buffer", "randn_buffer"])
def test_the_random_numbers_that_cython_has_in_hand_are_put_back(name, monkeypatch):
    device = all_devices["runtime"]
    assert isinstance(getattr(device, name), np.ndarray)
    monkeypatch.setattr(device, name, np.full_like(getattr(device, name), 5))
    with devices.runtime("numpy"):
        getattr(device, name)[:] = 9
    assert set(getattr(device, name)) == {5}


def test_a_run_that_brian_stopped_is_an_interrupt():
    circuit, _, clock = one_group("")
    devices.run(circuit, 1)
    circuit.add(b2.NetworkOperation(lambda: b2.stop(), clock=clock))  # as its handler of Ctrl-C does
    with pytest.raises(KeyboardInterrupt):
        devices.run(circuit, 3)


def test_brian_locks_a_cython_module_as_we_do(tmp_path, monkeypatch):
    def load(self, module_path, *, module_name, **_):
        assert Path(module_path) == tmp_path / f"{module_name}{EXTENSION_SUFFIXES[0]}"
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(tmp_path / f"{module_name}.lock").acquire(blocking=False)
        return "loaded"

    monkeypatch.setitem(b2.prefs, "codegen.runtime.cython.cache_dir", str(tmp_path))
    monkeypatch.setattr(CythonExtensionManager, "_load_module", load)
    assert CythonExtensionManager().create_extension("pass") == "loaded"


@dataclass(frozen=True)
class EveryFeature:
    """A blueprint with each kind of loop and array that `standalone_build.py` has to resize."""

    def wire(self, sizes, name="td"):
        circuit = Circuit(sizes, name)
        clock = circuit.clock("steps")
        equations = "v : 1\nnumber : integer\ncount : 1\nnoise : 1\ngain : 1 (shared)"
        cells = circuit.group("cells", equations, clock, events={"odd": "number % 2 == 1"})
        circuit.group("listed", "member : integer", clock)
        synapses = circuit.add(b2.Synapses(cells, cells, "w : 1", clock=clock, name=f"{name}_synapses"))
        circuit.then("raise", cells, "v += gain", clock, only=circuit.variable("listed.member"))
        circuit.then("draw", cells, "noise = rand()", clock)
        circuit.then_on("odd", cells, "count += 1", circuit.clock("slow"))
        circuit.finale.append(circuit.then("learn", synapses, "w += v_pre - count_post", clock))
        circuit.outputs += ["cells.v", "cells.count", "cells.noise", "synapses.w"]
        return circuit


def outputs(backend, n_cells=5, seed=0):
    values = {"cells.gain": 10, "listed.member": [4, 0], "slow.dt": 2, "synapses.w": [0.5, 0.25]}
    values |= {"synapses.i": [4, 2], "synapses.j": [0, 3], "cells.number": range(n_cells)}
    sizes = {"cells": n_cells, "listed": 2, "synapses": 2}
    return devices.execute(devices.Setup(EveryFeature(), sizes, values, 3, seed), backend)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("standalone", marks=needs_compiler)])
@pytest.mark.parametrize("n_cells", [5, 1000])
def test_sizes_values_clocks_and_duration_are_data(backend, n_cells):
    found = outputs(backend, n_cells)
    assert list(found["cells.v"]) == [30, 0, 0, 0, 30] + [0] * (n_cells - 5)
    assert list(found["cells.count"]) == [2 * (i % 2) for i in range(n_cells)]  # at 0 s and 2 s
    # Each of three steps, and then the finale.
    assert list(found["synapses.w"]) == [0.5 + (10 + 20 + 30 + 30), 0.25 - (1 + 1 + 2 + 2)]


@pytest.mark.parametrize("backend", ["numpy", pytest.param("standalone", marks=needs_compiler)])
def test_the_seed_is_data(backend):
    first, again, other = (list(outputs(backend, seed=seed)["cells.noise"]) for seed in (1, 1, 2))
    assert first == again != other


def test_a_size_that_is_not_where_it_was_stops_the_build(standalone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    circuit, cells, clock = one_group("v : 1")  # of size 3, where the edit looks for 1
    circuit.then("raise", cells, "v += 1", clock)
    circuit.network.run(0 * ms, namespace={})
    standalone.build(directory=str(standalone_build.PROJECT), compile=False, run=False)
    with pytest.raises(RuntimeError, match=r"has nothing like .* N = 1"):
        standalone_build._make_sizes_data(standalone, circuit, ["cells"])


# Garbage collection


@pytest.mark.parametrize(("n_cells", "is_collected"), [(5, False), (devices.FEW_MEMBERS, True)])
def test_only_a_large_circuit_waits_for_garbage_to_be_collected(n_cells, is_collected, monkeypatch):
    collections = []
    monkeypatch.setattr(gc, "collect", lambda: collections.append("all"))
    outputs("numpy", n_cells)
    assert bool(collections) == is_collected
    collections.clear()
    b2.Network().run(0 * ms)
    assert collections


def test_a_command_leaves_the_collector_as_it_was():
    gc.unfreeze()  # as in a command's own process
    before = gc.get_threshold(), gc.get_freeze_count()
    with garbage.collected_rarely():
        assert gc.get_threshold()[0] == garbage.RARELY
    assert (gc.get_threshold(), gc.get_freeze_count()) == before
