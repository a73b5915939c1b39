"""What tdneuron raises. The command prints these without a traceback."""


class TDNeuronError(Exception):
    """A failure whose message names its cause."""


class InputError(TDNeuronError, ValueError):
    """A parameter, array or file that cannot be used as it is."""


class DivergenceError(TDNeuronError, ArithmeticError):
    """Learning blew up."""


class MissingExtraError(TDNeuronError, ImportError):
    """An optional dependency is not installed."""


class DivergenceWarning(RuntimeWarning):
    """Some cells of a sweep blew up, and are marked in its `diverged` variable."""
