"""Synapses that learn from a trace and a broadcast modulator, for any Brian2 network."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import brian2 as b2
import numpy as np

from tdneuron.backends import brian_internals as internals
from tdneuron.errors import InputError
from tdneuron.three_factor import arguments
from tdneuron.three_factor import model as models
from tdneuron.three_factor.cells import bookkeeping_names, make_cells, modulator_dimensions
from tdneuron.three_factor.chain import (
    LTD_TRACE,
    LTP_TRACE,
    RISE,
    TRACE,
    WEIGHT,
    Chain,
    FactoredChain,
    statements,
    stored,
)
from tdneuron.three_factor.eligibility import LTD_ARRIVED, Eligibility
from tdneuron.three_factor.integration import Rates
from tdneuron.three_factor.signals import STDP, describe, signal_of
from tdneuron.three_factor.stepper import Stepper


class _Translated(str):
    """Statements in terms of what is stored."""


class ThreeFactorSynapses(internals.ExtensibleSynapses):
    """Brian2 `Synapses` with a weight `w` and an eligibility trace `z`::

        dz/dt = -z/tau_z
        dw/dt = learning_rate*modulator*z

    `modulator` is an expression of the target's variables, a `linked_var`, or a `DopaminePool`.
    `eligibility` says what raises the trace: `"pre"` for 1 at each presynaptic spike, an `STDP`, or None
    when your own `on_pre` and `on_post` statements do. With `tau_rise`, it raises `z_rise`, which flows
    into z with that time constant. `bounds` is (lowest, highest) for w, whose unit is `weight_unit`.

    `model` adds equations of your own, and a `dw/dt` or `dz/dt` there replaces the one above. All other
    arguments are those of `Synapses`; the clock is the target's unless you give another.

    The equations above are integrated exactly, at no cost for each synapse between its events. Every synapse
    is advanced at every step instead if there are bounds, replaced equations, a postsynaptic delay under STDP,
    or other groups that use w or z, and with `clock_driven=True`.
    """

    def __init__(
        self,
        source: Any,
        target: Any = None,
        model: Any = "",
        on_pre: str | Mapping[str, str] | None = None,
        *,
        modulator: Any,
        learning_rate: Any,
        tau_z: Any,
        eligibility: str | STDP | None = "pre",
        tau_rise: Any = None,
        bounds: tuple[Any, Any] | None = None,
        weight_unit: Any = 1,
        clock_driven: bool = False,
        on_post: str | Mapping[str, str] | None = None,
        name: str = "threefactorsynapses*",
        **options: Any,
    ) -> None:
        target = source if target is None else target
        arguments.check_device()
        arguments.check_target(target, eligibility, options.get("on_event", "spike"))
        model = models.parse_model(model)
        if options.get("dt") is None and options.get("clock") is None:
            options["clock"] = target.clock
        dt = float(options["dt"] if options.get("clock") is None else options["clock"].dt)

        self._modulator = modulator
        stdp = eligibility if isinstance(eligibility, STDP) else None
        self._weight_dimensions = b2.get_dimensions(weight_unit)
        self._trace_rates = arguments.trace_rates(tau_z, tau_rise, stdp)
        self._settings = arguments.settings(learning_rate, tau_z, tau_rise, stdp, bounds, weight_unit)
        self._replaced = models.replaced_stages(model)
        stages = (*(stage for stage in (LTP_TRACE, RISE, TRACE) if stage in self._trace_rates), WEIGHT)
        pre, post = arguments.pathways("pre", on_pre), arguments.pathways("post", on_post)
        self._own_code = [*pre.values(), *post.values()]
        # A spike that is paired on the cell does not visit the synapse to note its time.
        timed = (
            stdp and "lastupdate" in internals.get_identifiers("\n".join(self._own_code)) | model.identifiers
        )
        too_fast = Rates(self._trace_rates).too_fast_to_fold(dt)
        plain = clock_driven or bounds is not None or self._replaced or timed or too_fast
        self._chain = Chain(stages, bounded=bounds is not None) if plain else FactoredChain(stages)

        self._own_model = model
        self._check_names(self._own_code)
        own = (models.written_out(code, model, stages) for code in (pre.get("pre", ""), post.get("post", "")))
        self._eligibility = Eligibility(eligibility, self._chain, *own)
        pre, post = ({path: self._translate(code) for path, code in side.items()} for side in (pre, post))
        if eligibility:
            pre.setdefault("pre", "")
        if stdp:
            post.setdefault("post", "")
        if self._replaced:
            options.setdefault("method", ("rk4", "heun"))
        self._stepper: Stepper | None = None
        dtype = arguments.dtypes(options.pop("dtype", None), model, stages) | {LTD_ARRIVED: np.float64}
        equations = models.joined_equations(model, stages, self._weight_dimensions)
        super().__init__(
            source, target, equations, on_pre=pre, on_post=post, dtype=dtype, name=name, **options
        )
        internals.redefine_in_equations(self, {stage: self._chain.value(stage) for stage in stages})
        self._eligibility.attach(self, options.get("delay"))
        self._stepper = Stepper(self, self._chain, self._rates, self._signal, self._eligibility)
        with suppress(KeyError):  # a name that the run's namespace will supply
            self._check_units({})

    @property
    def clock_driven(self) -> bool:
        """Whether a run that began now would advance every synapse at every time step."""
        return not (self._stepper and self._stepper.factored_chain())

    def run_regularly(self, code: str, *args: Any, **options: Any) -> b2.BrianObject:
        """As for `Synapses`. The statements may write to w and z."""
        return super().run_regularly(self._adopt(code), *args, **options)

    def run_at(self, code: str, *args: Any, **options: Any) -> b2.BrianObject:
        """As for `Synapses`, from Brian2 2.10 on. The statements may write to w and z."""
        return super().run_at(self._adopt(code), *args, **options)

    def run_on_clock(self, code: str, *args: Any, **options: Any) -> b2.BrianObject:
        """As for `Synapses`, from Brian2 2.10 on. The statements may write to w and z."""
        return super().run_on_clock(self._adopt(code), *args, **options)

    def get_states(
        self,
        vars: Any = None,
        units: bool = True,
        format: str = "dict",
        subexpressions: bool = False,
        read_only_variables: bool = True,
        level: int = 0,
    ) -> Any:
        """As for `Synapses`, with w and z among the state variables."""
        if vars is None:
            hidden = bookkeeping_names(self._chain.stages, self._rates)
            names = internals.state_names(self, subexpressions, read_only_variables)
            vars = [name for name in names if name not in hidden]
        return super().get_states(vars, units, format, level=level + 1)

    def before_run(self, run_namespace: dict) -> None:
        self._check_units(run_namespace)
        super().before_run(run_namespace)

    def _arrays_for(self, equations: b2.Equations) -> b2.Equations:
        stages = self._chain.stages
        arrays = {stored(stage): models.stage_dimensions(stage, self._weight_dimensions) for stage in stages}
        if LTD_TRACE in self._trace_rates:
            arrays[LTD_ARRIVED] = internals.DIMENSIONLESS
        ours = internals.parameters((name, dimensions, []) for name, dimensions in arrays.items())
        return internals.without(equations, stages) + ours

    def _add_variables(self) -> None:
        self._signal = signal_of(self._modulator, self.target, self.clock, self.name)
        self._rates = Rates(self._trace_rates, self._signal.decay_rate)
        self.cells = make_cells(
            self, self._chain, self._rates, self._signal, self._settings, self._weight_dimensions
        )
        for stage in self._chain.stages:
            internals.add_alias(self, stage, stored(stage))

    def _refresh(self) -> None:
        if self._stepper:
            self._stepper.refresh()

    def _adopt(self, code: str) -> str:
        if isinstance(code, _Translated):  # one of Brian2's run_ methods has called another
            return code
        code = arguments.text(code)
        self._check_names([code])
        self._own_code.append(code)
        return _Translated(self._translate(code))

    def _translate(self, code: str) -> str:
        return self._chain.translate(models.written_out(code, self._own_model, self._chain.stages))

    def _check_names(self, codes: list[str]) -> None:
        stages = (LTP_TRACE, RISE, TRACE, WEIGHT)
        reserved = {*stages, "modulator", LTD_TRACE, LTD_ARRIVED, *self._settings}
        reserved |= bookkeeping_names(stages, Rates(self._trace_rates))
        models.check_names(self._own_model, codes, reserved)
        written = {name for code in codes for name, _, _ in statements(code)}
        if RISE in written | self._replaced and RISE not in self._trace_rates:
            raise InputError("z_rise exists only if you give tau_rise.")

    def _check_units(self, run_namespace: dict) -> None:
        """Check what the user wrote, since Brian2's own messages would quote the code made from it."""
        with _blame("The modulator"):
            found = internals.expression_dimensions(self.cells, self._signal.expression, run_namespace)
        if found is not modulator_dimensions(self._settings, self._weight_dimensions):
            needed = self._weight_dimensions / found / b2.second.dim
            raise InputError(
                f"dw/dt = learning_rate*modulator*z, where w is {describe(self._weight_dimensions)} and the "
                f"modulator is {describe(found)}. So learning_rate must be {describe(needed)}, but it is "
                f"{self._settings['learning_rate']!r}."
            )
        checked = {f"The statements {code.strip()!r}": code for code in self._own_code}
        for stage in self._replaced:
            checked[f"d{stage}/dt"] = f"{stage} += dt*({self._own_model[stage].expr.code})"
        arrays = {stage: stored(stage) for stage in self._chain.stages}
        for label, code in checked.items():
            with _blame(label):
                internals.check_statement_units(self, internals.word_substitute(code, arrays), run_namespace)


@contextmanager
def _blame(label: str) -> Iterator[None]:
    try:
        yield
    except b2.DimensionMismatchError as error:
        raise InputError(f"{label}: the units do not agree. {str(error).replace('_stored', '')}") from None
    except SyntaxError as error:
        raise InputError(f"{label}: Brian2 cannot read this ({error.msg}).") from None
