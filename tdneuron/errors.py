"""What tdneuron raises. The command prints these without a traceback."""


class TDNeuronError(Exception):
    """The base class of tdneuron's errors. The message names the cause."""


class InputError(TDNeuronError, ValueError):
    """A parameter, array or file that cannot be used as it is."""


class DivergenceError(TDNeuronError, ArithmeticError):
    """Learning diverged: a value or δ grew far beyond any possible return, or stopped being finite."""


class MissingExtraError(TDNeuronError, ImportError):
    """An optional dependency is not installed."""


class CompileError(TDNeuronError):
    """A circuit could not be compiled."""


class WriteError(TDNeuronError, OSError):
    """A file could not be written. It takes OSError's arguments: the number, the cause and the file."""

    def __str__(self) -> str:
        return f"{self.filename} could not be written: {self.strerror}."


class DivergenceWarning(RuntimeWarning):
    """Some learners in a sweep diverged. They are marked in the result's `diverged` variable."""
