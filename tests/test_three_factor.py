"""ThreeFactorSynapses against plain Brian2 synapses, whose exact step SymPy derives from the equations."""

import functools

import brian2 as b2
import numpy as np
import pytest
import sympy
from brian2 import Hz, ms

import tdneuron as td
from tests.marks import needs_compiler

pytestmark = pytest.mark.usefixtures("numpy_runtime")

DT = 1 * ms
TAU_Z, TAU_DOPAMINE, BASELINE, LEARNING_RATE = 60 * ms, 25 * ms, 100 * Hz, 0.3
PAIRS = td.STDP(potentiation=1.0, depression=1.3, tau_pre=7 * ms, tau_post=11 * ms)


def spiking(name, n, clock, rng, steps=400):
    """Cells that fire in 15% of the steps, so that many spikes coincide."""
    fires = b2.TimedArray(1.0 * (rng.random((steps, n)) < 0.15), dt=DT, name=f"{name}_fires")
    return b2.NeuronGroup(
        n, "", threshold="fires(t, i) > 0", reset="", namespace={"fires": fires}, clock=clock, name=name
    )


@functools.cache
def exact_step(tau_rise_ms):
    """Statements that solve the synapse's equations over one step, with dopamine decaying within it."""
    s, rise, z, level = sympy.symbols("s rise z level_post", positive=True)
    tau_z, tau_dopamine, dt = (sympy.Rational(round(float(x / ms)), 1000) for x in (TAU_Z, TAU_DOPAMINE, DT))
    trace, rest = z * sympy.exp(-s / tau_z), sympy.Integer(0)
    if tau_rise_ms:
        tau_rise = sympy.Rational(tau_rise_ms, 1000)
        rest = rise * sympy.exp(-s / tau_rise)
        inflow = sympy.integrate(sympy.expand(rest / tau_rise * sympy.exp(s / tau_z)), (s, 0, s))
        trace += inflow * sympy.exp(-s / tau_z)
    error = level * sympy.exp(-s / tau_dopamine) - round(float(BASELINE))
    change = sympy.integrate(sympy.expand(error * trace), (s, 0, dt))
    change, trace, rest = (sympy.N(sympy.expand(x.subs(s, dt)), 20) for x in (change, trace, rest))
    return f"w += {LEARNING_RATE}*({change})\nz = {trace}\nrise = {rest}"


class Twins:
    """The same spikes reach our synapses and plain ones."""

    def __init__(
        self, seed=0, eligibility=PAIRS, tau_rise_ms=0, on_pre="", on_post="", bounds=None, **options
    ):
        rng = np.random.default_rng(seed)
        clock = b2.Clock(DT, name="clock")
        pre, post, dopamine = (spiking(name, 6, clock, rng) for name in ("inputs", "outputs", "dopamine"))
        self.ours = td.ThreeFactorSynapses(
            pre[1:],
            post[2:5],
            modulator=td.DopaminePool(dopamine[1:5], baseline=BASELINE, tau=TAU_DOPAMINE),
            learning_rate=LEARNING_RATE,
            tau_z=TAU_Z,
            tau_rise=tau_rise_ms * ms if tau_rise_ms else None,
            eligibility=eligibility,
            on_pre=on_pre,
            on_post=on_post,
            bounds=bounds,
            name="ours",
            **options,
        )
        raised = "rise" if tau_rise_ms else "z"
        if eligibility == "pre":
            on_pre += f"\n{raised} += 1"
        elif eligibility:
            bump = "= 1" if eligibility.nearest else "+= 1"
            on_pre += f"\nx {bump}\n{raised} -= 1.3*y"
            on_post += f"\n{raised} += x"
        # y follows the cell's own spikes, like our trace on the cell.
        self.plain = b2.Synapses(
            pre[1:],
            post[2:5],
            "w : 1\nz : 1\nrise : 1\nx : 1\ny : 1\nlevel : 1",
            on_pre=on_pre,
            on_post=on_post + (f"\ny {bump}" if isinstance(eligibility, td.STDP) else ""),
            clock=clock,
            name="plain",
        )
        step = exact_step(tau_rise_ms).replace("level_post", "level")
        step += "\nx *= exp(-dt/(7*ms))\ny *= exp(-dt/(11*ms))\nlevel *= exp(-dt/(25*ms))"
        if bounds:
            step += f"\nw = clip(w, {bounds[0]}, {bounds[1]})"
        self.plain.run_regularly(step, when="groups", name="plain_step")
        weights, delays = rng.random(15), rng.integers(0, 6, 15) * DT
        for synapses in self.both:
            synapses.connect(i=np.repeat(np.arange(5), 3), j=np.tile(np.arange(3), 5))
            synapses.w = weights
            synapses.delay = delays
        self.plain.level = float(BASELINE)
        release = b2.Synapses(
            dopamine[1:5], self.plain, on_pre="level_post += 10", clock=clock, name="release"
        )
        release.connect(i=np.repeat(np.arange(4), 15), j=np.tile(np.arange(15), 4))
        self.monitors = [
            b2.StateMonitor(synapses, ["w", "z"], record=range(15), name=f"{synapses.name}_monitor")
            for synapses in self.both
        ]
        self.network = b2.Network(pre, post, dopamine, *self.both, release, *self.monitors)

    @property
    def both(self):
        return self.ours, self.plain

    def run(self, steps):
        self.network.run(steps * DT, namespace={})

    def assert_equal(self):
        for name in ("w", "z"):
            for ours, plain in (self.both, self.monitors):
                np.testing.assert_allclose(getattr(ours, name)[:], getattr(plain, name)[:], rtol=0, atol=1e-9)
        assert np.ptp(self.monitors[1].w, axis=1).max() > 0.01


NEAREST = td.STDP(potentiation=1.0, depression=1.3, tau_pre=7 * ms, tau_post=11 * ms, nearest=True)
OWN = {
    "eligibility": None,
    "on_pre": "z = 1; w -= 0.1*w*z",
    "on_post": "z *= 0.5  # a comment\nw = clip(w, 0, 1)",
}
CASES = {
    "stdp": {},
    "presynaptic": {"eligibility": "pre"},
    "nearest": {"eligibility": NEAREST},
    "rising": {"eligibility": "pre", "tau_rise_ms": 20},
    "rising stdp": {"tau_rise_ms": 20},
    "alpha function": {"tau_rise_ms": 60},
    "own statements": OWN,
    "own statements and stdp": OWN | {"eligibility": PAIRS, "tau_rise_ms": 20},
    "clock-driven": {"clock_driven": True, "tau_rise_ms": 20},
    "bounded": {"bounds": (0, 1)},
}


@pytest.mark.parametrize("case", CASES)
def test_equals_plain_synapses_at_every_step(case):
    twins = Twins(**CASES[case])
    twins.run(400)
    assert twins.ours.clock_driven == (case in ("clock-driven", "bounded"))
    twins.assert_equal()


def interrupted(twins, first=70, second=58):
    twins.run(first)
    for synapses in twins.both:
        synapses.w[3] = 0.25
        synapses.z["w > 0.3"] = "z/2 + 0.1*i"
    twins.run(second)
    for synapses in twins.both:
        synapses.w = "0.5*w + z"
    twins.run(100)


def test_repeated_runs_with_settings_between():
    twins = Twins(seed=1)
    interrupted(twins)
    twins.assert_equal()


@needs_compiler
@pytest.mark.slow
def test_cython(tmp_path, monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.target", "cython")
    monkeypatch.setitem(b2.prefs, "codegen.runtime.cython.cache_dir", str(tmp_path))
    monkeypatch.setitem(b2.prefs, "codegen.cpp.extra_compile_args_gcc", ["-w", "-O0"])
    twins = Twins(tau_rise_ms=20)
    interrupted(twins)
    twins.assert_equal()


@needs_compiler
@pytest.mark.slow
def test_standalone(tmp_path, monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.cpp.extra_compile_args_gcc", ["-w", "-O0"])
    b2.set_device("cpp_standalone", build_on_run=False)
    try:
        twins = Twins(tau_rise_ms=20)
        twins.run(70)
        for synapses in twins.both:
            synapses.w = np.linspace(0, 1, 15)
        twins.run(150)
        b2.device.build(directory=str(tmp_path), with_output=False)
        twins.assert_equal()
    finally:
        b2.device.reinit()
        b2.set_device("runtime")


def one_synapse(modulator="dopamine", learning_rate=2 * Hz, **options):
    """A spike at the end of the first step, under a constant modulator of 0.5."""
    source = b2.SpikeGeneratorGroup(1, [0], [0] * ms, dt=DT)
    target = b2.NeuronGroup(1, "dopamine : 1", dt=DT)
    target.dopamine = 0.5
    modulator = b2.linked_var(target, "dopamine") if modulator is None else modulator
    synapses = td.ThreeFactorSynapses(
        source, target, modulator=modulator, learning_rate=learning_rate, tau_z=TAU_Z, **options
    )
    synapses.connect()
    b2.Network(source, target, synapses).run(101 * DT, namespace={})
    return synapses


@pytest.mark.parametrize("modulator", ["dopamine", None], ids=["expression", "linked variable"])
def test_a_brian_variable_as_the_modulator(modulator):
    synapses = one_synapse(modulator)
    assert (synapses.z[0], synapses.w[0]) == pytest.approx(
        (np.exp(-100 / 60), 0.06 * -np.expm1(-100 / 60)), abs=1e-12
    )


def test_a_nonlinear_rule():
    synapses = one_synapse(model="dw/dt = 10*learning_rate*modulator*z*(1 - w) : 1")
    assert synapses.clock_driven
    assert synapses.w[0] == pytest.approx(-np.expm1(0.6 * np.expm1(-100 / 60)), abs=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rate": 2}, "learning_rate must be in units of hertz"),
        ({"on_pre": "w += 1*mV"}, "units do not agree"),
        ({"on_pre": "e += 1"}, "reserves e"),
        ({"model": "z : 1"}, "reserves"),
        ({"bounds": (1, 0)}, "lowest, highest"),
        ({"eligibility": td.STDP()}, "needs a target that spikes"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(td.InputError, match=message):
        one_synapse(**options)


def test_a_time_constant_cannot_be_changed_in_vain():
    with pytest.raises(TypeError, match="read-only"):
        one_synapse().tau_z = 1 * ms


@pytest.mark.parametrize(("index", "seen"), [(None, [3, 4]), ([1, 0], [4, 3])])
def test_a_modulator_linked_to_part_of_a_group_reaches_the_right_cells(index, seen):
    cells, pool = b2.NeuronGroup(3, "v : 1", dt=DT), b2.NeuronGroup(5, "level : 1", dt=DT)
    pool.level = "i"
    modulator = b2.linked_var(pool[3:], "level", index=index)
    synapses = td.ThreeFactorSynapses(
        cells, cells[1:], modulator=modulator, learning_rate=1 * Hz, tau_z=TAU_Z, eligibility=None
    )
    synapses.connect(i=0, j=[0, 1])
    synapses.z = 1
    b2.Network(cells, pool, synapses).run(6 * DT, namespace={})
    np.testing.assert_allclose(synapses.w[:], np.multiply(seen, 0.06 * -np.expm1(-6 / 60)), atol=1e-12)
