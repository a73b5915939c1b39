"""Brian2 variables that are computed from what a synapse stores, and can still be set."""

from typing import Any

from brian2 import Quantity
from brian2.core.variables import Subexpression, VariableView

from tdneuron.circuit.three_factor_chain import stored


class MonitorableIndex(str):
    """A default index that lets a StateMonitor record w and z, which use variables of the target cell.

    Brian2 refuses that for any index `!= default_index` that might change, but a synapse's target never does.
    """

    def __ne__(self, other: object) -> bool:
        return other != "_postsynaptic_idx" and str(self) != other


class SettableExpression(Subexpression):
    """An expression that equals its stored array whenever the owner's `folder` has just folded."""

    def __init__(self, name: str, owner: Any, expr: str) -> None:
        array = owner.variables[stored(name)]
        super().__init__(name, owner, expr, array.device, dimensions=array.dim, dtype=array.dtype)
        self.read_only = False

    def get_addressable_value(self, name: str, group: Any) -> VariableView:
        return self._view(VariableView(name, self, group, None))

    def get_addressable_value_with_unit(self, name: str, group: Any) -> VariableView:
        return self._view(VariableView(name, self, group, self.dim))

    def _view(self, computed: VariableView) -> VariableView:
        name, synapses = stored(self.name), self.owner
        if synapses.folder is None:
            return VariableView(name, synapses.variables[name], computed.group, computed.dim)
        return FoldingView(name, computed, synapses.folder)


class FoldingView(VariableView):
    """A view of the stored array, which reads the expression and folds before it writes."""

    def __init__(self, name: str, computed: VariableView, folder: Any) -> None:
        super().__init__(name, computed.group.variables[name], computed.group, computed.dim)
        self._computed = computed
        self._folder = folder

    def get_item(self, item: Any, level: int = 0, namespace: Any = None) -> Any:
        if self._folder.is_folded():  # no code to generate, and standalone allows this before a run
            return super().get_item(item, level + 1, namespace).copy()
        if isinstance(item, str):
            return self._computed.get_item(item, level + 1, namespace)
        # In NumPy, since Brian2 cannot evaluate a subexpression of synapses after a standalone run.
        expression, variables = self._computed.variable, self._computed.variable.owner.variables
        cell = variables["_postsynaptic_idx"].get_value()
        arrays = {
            name: variables[name].get_value()[cell if variables.indices[name] == "_postsynaptic_idx" else ...]
            for name in expression.identifiers
        }
        values = eval(expression.expr, {}, arrays)[self.indexing(item, self.index_var)]
        return values if self.dim is None else Quantity(values, dim=self.dim)

    def set_item(self, item: Any, value: Any, level: int = 0, namespace: Any = None) -> None:
        self._folder.fold_now()
        super().set_item(item, value, level + 1, namespace)
