"""Synapses that learn from a trace and a broadcast modulator, for any Brian2 network."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import brian2 as b2
import numpy as np
from brian2.codegen.translation import analyse_identifiers
from brian2.core.variables import Constant
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.equations.unitcheck import check_units_statements
from brian2.groups.group import CodeRunner
from brian2.parsing.expressions import parse_expression_dimensions
from brian2.units.fundamentalunits import DIMENSIONLESS
from brian2.utils.stringtools import get_identifiers, word_substitute

from tdneuron.circuit import three_factor_integration as integration
from tdneuron.circuit import three_factor_model as models
from tdneuron.circuit.three_factor_chain import (
    LTD_TRACE,
    LTP_TRACE,
    RISE,
    TRACE,
    WEIGHT,
    Chain,
    FactoredChain,
    decay,
    statements,
    stored,
)
from tdneuron.circuit.three_factor_signals import STDP, describe, duration, quantity, signal_of, whole_group
from tdneuron.circuit.three_factor_variables import MonitorableIndex, SettableExpression
from tdneuron.errors import InputError

# With traces this fast, folding costs more than advancing every synapse.
FEWEST_STEPS_BETWEEN_FOLDS = 4


class ThreeFactorSynapses(b2.Synapses):
    """Brian2 `Synapses` with a weight `w` and an eligibility trace `z`:

        dz/dt = -z/tau_z
        dw/dt = learning_rate*modulator*z

    `modulator` is an expression of the target's variables, a `linked_var`, or a `DopaminePool`.
    `eligibility` says what raises the trace: `"pre"` for 1 at each presynaptic spike, an `STDP`, or None
    when your own `on_pre` and `on_post` statements do. With `tau_rise`, it raises `z_rise`, which flows
    into z with that time constant. `bounds` is (lowest, highest) for w, whose unit is `weight_unit`.

    `model` adds equations of your own, and a `dw/dt` or `dz/dt` there replaces the one above. All other
    arguments are those of `Synapses`; the clock is the target's unless you give another.

    The equations above are integrated exactly, at no cost for each synapse between its events. Bounds,
    replaced equations or `clock_driven=True` advance every synapse at every step.
    """

    def __init__(
        self,
        source: Any,
        target: Any = None,
        model: Any = "",
        *,
        modulator: Any,
        learning_rate: Any,
        tau_z: Any,
        eligibility: str | STDP | None = "pre",
        tau_rise: Any = None,
        bounds: tuple[Any, Any] | None = None,
        weight_unit: Any = 1,
        clock_driven: bool = False,
        on_pre: str | Mapping[str, str] | None = None,
        on_post: str | Mapping[str, str] | None = None,
        name: str = "threefactorsynapses*",
        **options: Any,
    ) -> None:
        target = source if target is None else target
        _check_groups(target, eligibility)
        model = models.parse_model(model)
        if options.get("dt") is None and options.get("clock") is None:
            options["clock"] = target.clock
        dt = float(options["dt"] if options.get("clock") is None else options["clock"].dt)

        self._modulator = modulator
        self._stdp = eligibility if isinstance(eligibility, STDP) else None
        self._weight_dimensions = b2.get_dimensions(weight_unit)
        self._trace_rates = _trace_rates(tau_z, tau_rise, self._stdp)
        self._settings = _settings(learning_rate, tau_z, tau_rise, self._stdp, bounds, weight_unit)
        self._replaced = models.replaced_stages(model)
        stages = (*(stage for stage in (LTP_TRACE, RISE, TRACE) if stage in self._trace_rates), WEIGHT)
        fold_steps = integration.Rates(self._trace_rates).steps_between_folds(dt)
        plain = (
            clock_driven or bounds is not None or self._replaced or fold_steps < FEWEST_STEPS_BETWEEN_FOLDS
        )
        self._chain = Chain(stages, bounded=bounds is not None) if plain else FactoredChain(stages)

        pre, post = _pathways("pre", on_pre), _pathways("post", on_post)
        self._own_code = [*pre.values(), *post.values()]
        self._own_model = model
        self._check_names()
        self._add_eligibility(eligibility, pre, post)
        if self._replaced:
            options.setdefault("method", ("rk4", "heun"))
        self.folder: integration.Folder | None = None
        super().__init__(
            source,
            target,
            models.joined_equations(model, self._chain, self._weight_dimensions),
            on_pre={path: self._chain.translate(code) for path, code in pre.items()},
            on_post={path: self._chain.translate(code) for path, code in post.items()},
            dtype=_with_doubles(options.pop("dtype", None), model, stages),
            name=name,
            **options,
        )
        self.variables.default_index = MonitorableIndex(self.variables.default_index)
        self._schedule(fold_steps)
        with suppress(KeyError):  # a name that the run's namespace will supply
            self._check_units({})

    @property
    def clock_driven(self) -> bool:
        """Whether every synapse is advanced at every time step."""
        return self.folder is None

    def run_regularly(self, code: str, *args: Any, **options: Any) -> CodeRunner:
        """As for `Synapses`. The statements may write to w and z."""
        return super().run_regularly(self._adopt(code), *args, **options)

    def run_at(self, code: str, *args: Any, **options: Any) -> CodeRunner:
        """As for `Synapses`, from Brian2 2.10 on. The statements may write to w and z."""
        return super().run_at(self._adopt(code), *args, **options)

    def before_run(self, run_namespace: dict) -> None:
        self._check_units(run_namespace)
        if self.clock.dt_ != self._step_dt:
            self._set_step()
        if isinstance(device := b2.get_device(), CPPStandaloneDevice):
            # It declares only the Synapses that were added to the network themselves, not those inside others.
            device.synapses |= {each for each in self._signal.objects if isinstance(each, b2.Synapses)}
        super().before_run(run_namespace)

    def _adopt(self, code: str) -> str:
        self._own_code.append(code)
        try:
            self._check_names()
        except InputError:
            self._own_code.pop()
            raise
        return self._chain.translate(code)

    def _add_eligibility(self, eligibility: Any, pre: dict[str, str], post: dict[str, str]) -> None:
        """Append its statements to the user's, so that a spike is transmitted before it makes a trace."""
        raised = RISE if RISE in self._trace_rates else TRACE
        if eligibility is None:
            return
        if self._stdp is None:
            pre["pre"] = f"{pre.get('pre', '')}\n{raised} += 1"
            return
        bump = "= 1" if self._stdp.nearest else "+= 1"
        pre["pre"] = f"{pre.get('pre', '')}\n{LTP_TRACE} {bump}\n{raised} -= ltd_amount*{LTD_TRACE}"
        if not isinstance(self._chain, FactoredChain):
            post["post"] = f"{post.get('post', '')}\n{raised} += ltp_amount*{LTP_TRACE}"

    def _create_variables(self, equations: b2.Equations, user_dtype: Any = None) -> None:
        # Brian2 calls this before it makes the pathways, which copy the variables they find.
        super()._create_variables(equations, user_dtype)
        self._signal = signal_of(self._modulator, self.target, self.clock, self.name)
        self._rates = integration.Rates(self._trace_rates, self._signal.decay_rate)
        self.cells = self._make_cells()
        self._set_step()
        ours = {*self._chain.stages, "modulator", *self.cells.equations.names} - set(self._signal.links)
        # A target's variable of the same name is still there, as name_post.
        for name in ours & set(self.variables):
            del self.variables._variables[name]
            self.variables.indices.pop(name, None)
        for name in self.cells.equations.names - set(self._signal.links):
            index = "0" if self.cells.variables[name].scalar else "_postsynaptic_idx"
            self.variables.add_reference(name, self.cells, index=index)
        self.variables.add_subexpression(
            "modulator",
            "modulator_signal*signal_mean - modulator_baseline",
            self._modulator_dimensions,
            np.float64,
        )
        for stage in self._chain.stages:
            self.variables._add_variable(stage, SettableExpression(stage, self, self._chain.value(stage)))

    @property
    def _modulator_dimensions(self) -> Any:
        return self._weight_dimensions / b2.get_dimensions(self._settings["learning_rate"] * b2.second)

    def _make_cells(self) -> b2.NeuronGroup:
        """A twin of the target, which holds what all the synapses on each cell share."""
        shared = self._settings | dict.fromkeys(self._rates.step(1.0), 0.0)
        shared["modulator_baseline"] = b2.Quantity(self._signal.baseline, dim=self._modulator_dimensions)
        each = {"modulator_signal": self._modulator_dimensions}
        if self._stdp:
            each[LTD_TRACE] = DIMENSIONLESS
        if isinstance(self._chain, FactoredChain):
            shared |= dict.fromkeys(self._chain.decays(), 1.0)
            for name, stage in self._chain.yields().items():
                each[name] = self._weight_dimensions if stage == WEIGHT else DIMENSIONLESS
        declared = [(name, b2.get_dimensions(value), ["shared"]) for name, value in shared.items()]
        declared += [(name, dimensions, []) for name, dimensions in each.items()]
        declared += [(name, link.variable.dim, ["linked"]) for name, link in self._signal.links.items()]
        cells = b2.NeuronGroup(
            len(whole_group(self.target)),
            models.parameters(declared),
            clock=self.clock,
            dtype=np.float64,
            namespace=ChainMap(self.namespace, whole_group(self.target).namespace),
            codeobj_class=self.codeobj_class,
            name=f"{self.name}_cells",
        )
        for name, value in (shared | self._signal.links).items():
            setattr(cells, name, value)
        for name in shared.keys() & {"tau_z", "tau_rise", "tau_ltp"}:
            cells.variables[name].read_only = True  # the exact step and the folds were worked out from them
        return cells

    def _set_step(self) -> None:
        self._step_dt = self.clock.dt_
        for name, value in self._rates.step(self._step_dt).items():
            setattr(self.cells, name, value)

    def _schedule(self, fold_steps: int) -> None:
        """Each step, after the groups have advanced: read the modulator, then advance the synapses."""
        shared, each = "", ""
        parts = [self.cells, *self._signal.objects]
        if isinstance(self._chain, FactoredChain):
            shared, each = integration.factored_step(self._chain)
            self.folder = integration.Folder(self, self.cells, self._chain, fold_steps)
            parts.append(self.folder)
        elif not self._replaced:
            parts.append(self._each_step(self, integration.clock_driven_step(self._chain), "step", order=1))
        elif self._chain.bounded:
            parts.append(self._each_step(self, self._chain.assign(WEIGHT, stored(WEIGHT)), "bound", order=2))
        if self._replaced:
            self.state_updater.when, self.state_updater.order = "after_groups", 1
        if self._stdp:
            each += f"\n{LTD_TRACE} *= {LTD_TRACE}_kept"
            code = f"{LTD_TRACE} {'=' if self._stdp.nearest else '+='} 1"
            if isinstance(self._chain, FactoredChain):
                code += "\n" + self._chain.feed(LTP_TRACE, f"ltp_amount*{decay(LTP_TRACE)}")
            parts.append(
                integration.on_spikes(self.cells, whole_group(self.target), code, f"{self.name}_pairs")
            )
        code = f"{shared}\nmodulator_signal = {self._signal.expression}\n{each}"
        parts.append(self._each_step(self.cells, code, "modulate", order=0))
        self.contained_objects.extend(parts)

    def _each_step(self, group: Any, code: str, job: str, order: int) -> CodeRunner:
        return CodeRunner(
            group,
            "stateupdate",
            code,
            user_code="",
            clock=self.clock,
            when="after_groups",
            order=order,
            name=f"{self.name}_{job}",
        )

    def _check_names(self) -> None:
        everything = FactoredChain((LTP_TRACE, RISE, TRACE, WEIGHT))
        reserved = {
            *everything.stages,
            *map(stored, everything.stages),
            *everything.decays(),
            *everything.yields(),
        }
        reserved |= {"modulator", "modulator_signal", "modulator_baseline", LTD_TRACE, *self._settings}
        reserved |= set(integration.Rates(self._trace_rates).step(1.0))
        models.check_names(self._own_model, self._own_code, reserved)
        written = {name for code in self._own_code for name, _, _ in statements(code)}
        if RISE in written | self._replaced and RISE not in self._trace_rates:
            raise InputError("z_rise exists only if you give tau_rise.")

    def _check_units(self, run_namespace: dict) -> None:
        """Check what the user wrote, since Brian2's own messages would quote the code made from it."""
        expression = self._signal.expression
        with _blame("The modulator"):
            variables = self.cells.resolve_all(
                get_identifiers(expression), run_namespace, user_identifiers=set()
            )
            found = parse_expression_dimensions(expression, variables)
        if found is not self._modulator_dimensions:
            needed = self._weight_dimensions / found / b2.second.dim
            raise InputError(
                f"dw/dt = learning_rate*modulator*z, where w is {describe(self._weight_dimensions)} and the "
                f"modulator is {describe(found)}. So learning_rate must be {describe(needed)}, but it is "
                f"{self._settings['learning_rate']!r}."
            )
        checked = {f"The statements {code.strip()!r}": code for code in self._own_code}
        for stage in self._replaced:
            checked[f"d{stage}/dt"] = f"{stage} += dt*({self._own_model[stage].expr.code})"
        for label, code in checked.items():
            code = word_substitute(code, {stage: stored(stage) for stage in self._chain.stages})
            with _blame(label):
                _, known, unknown = analyse_identifiers(code, self.variables)
                variables = self.resolve_all(known | unknown, run_namespace, user_identifiers=set())
                check_units_statements(code, variables)


@contextmanager
def _blame(label: str) -> Iterator[None]:
    try:
        yield
    except b2.DimensionMismatchError as error:
        raise InputError(f"{label}: the units do not agree. {str(error).replace('_stored', '')}") from None
    except SyntaxError as error:
        raise InputError(f"{label}: Brian2 cannot read this ({error.msg}).") from None


def _check_groups(target: Any, eligibility: Any) -> None:
    if not (isinstance(target, b2.Group) and isinstance(target.variables["N"], Constant)):
        raise InputError(f"target must be a Brian2 group of cells, but it is a {type(target).__name__}.")
    if isinstance(eligibility, STDP):
        if "spike" not in target.events:
            raise InputError(f"STDP needs a target that spikes; give {target.name} a threshold.")
    elif eligibility not in ("pre", None):
        raise InputError(f"eligibility must be 'pre', an STDP() or None, but it is {eligibility!r}.")


def _trace_rates(tau_z: Any, tau_rise: Any, stdp: STDP | None) -> dict[str, float]:
    rates = {TRACE: 1 / duration("tau_z", tau_z, finite=False)}
    if tau_rise is not None:
        rates[RISE] = 1 / duration("tau_rise", tau_rise)
    if stdp:
        rates |= {LTP_TRACE: 1 / float(stdp.tau_pre), LTD_TRACE: 1 / float(stdp.tau_post)}
    return rates


def _settings(
    learning_rate: Any, tau_z: Any, tau_rise: Any, stdp: STDP | None, bounds: Any, weight_unit: Any
) -> dict[str, Any]:
    """The numbers that all the synapses share, under the names that Brian2 code knows them by."""
    quantity("learning_rate", learning_rate)
    settings = {"learning_rate": learning_rate, "tau_z": tau_z}
    if tau_rise is not None:
        settings["tau_rise"] = tau_rise
    if stdp:
        settings |= {"ltp_amount": stdp.potentiation, "ltd_amount": stdp.depression, "tau_ltp": stdp.tau_pre}
    if bounds is not None:
        if not isinstance(bounds, tuple | list) or len(bounds) != 2:
            raise InputError(f"bounds must be (lowest, highest), but it is {bounds!r}.")
        low, high = (
            open_end if bound is None else quantity("Each of the bounds", bound, weight_unit, finite=False)
            for bound, open_end in zip(bounds, (-math.inf, math.inf), strict=True)
        )
        if low > high:
            raise InputError(f"bounds must be (lowest, highest), but it is {bounds!r}.")
        dimensions = b2.get_dimensions(weight_unit)
        settings |= {"w_min": b2.Quantity(low, dim=dimensions), "w_max": b2.Quantity(high, dim=dimensions)}
    return settings


def _pathways(side: str, code: str | Mapping[str, str] | None) -> dict[str, str]:
    if not code:
        return {}
    pathways = dict(code) if isinstance(code, Mapping) else {side: code}
    if not all(isinstance(each, str) for each in pathways.values()):
        raise InputError(f"on_{side} must be a string of statements, or a dict of them, but it is {code!r}.")
    return pathways


def _with_doubles(dtype: Any, model: b2.Equations, stages: tuple[str, ...]) -> dict[str, Any]:
    """The user's dtypes, with double precision for the stages, whose terms can nearly cancel."""
    if not isinstance(dtype, Mapping):
        floats = [name for name in model.names if model[name].var_type == "float"]
        dtype = {} if dtype is None else dict.fromkeys(floats, dtype)
    return {**dtype, **dict.fromkeys(map(stored, stages), np.float64)}
