"""From δ to what a sensor shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.showing import short_repr


@dataclass(frozen=True, kw_only=True)
class Readout:
    """How δ becomes the signal that a sensor shows.

    The signal is `baseline` + `gain` × (δ convolved with `kernel`), where negative errors are first multiplied by
    `negative_gain`. `kernel` has one value for each step, starting at the error's own. In its place you may give the
    sensor's `decay` and `rise` times in seconds, for a kernel that peaks at 1.

    A readout changes only what is shown. To change what is learned from negative errors, use `AsymmetricTD`.
    """

    baseline: float = 0.0
    gain: float = 1.0
    negative_gain: float = 1.0
    kernel: Any = None
    rise: float = 0.0
    decay: float = 0.0

    def __post_init__(self) -> None:
        for name in ("baseline", "gain"):
            checks.number(name, getattr(self, name))
        checks.number("negative_gain", self.negative_gain, 0, 1000)
        for name in ("rise", "decay"):
            object.__setattr__(self, name, units.seconds(name, getattr(self, name), 0, 1000))
        if self.rise and not self.decay:
            raise InputError("A sensor with a rise time needs a decay time too.")
        if self.kernel is not None:
            object.__setattr__(
                self, "kernel", tuple(checks.finite_array("kernel", self.kernel, ndim=1).tolist())
            )
            if self.decay or not self.kernel:
                raise InputError("Give a Readout either a kernel of at least one value, or rise and decay.")

    def __repr__(self) -> str:
        return short_repr(self)

    def weights(self, step: float) -> Floats:
        """The kernel as an array, for steps of this many seconds."""
        if not self.decay:
            return np.array(self.kernel or [1.0])
        n_lags = units.steps_in(12 * self.decay, units.duration("step", step))
        checks.fits_in_memory("The sensor's kernel", 50 * n_lags, "Use a longer step, or a shorter decay.")
        lags = np.arange(n_lags)
        shape = units.per_step(self.decay, step) ** lags * (1 - units.per_step(self.rise, step) ** (lags + 1))
        return shape / shape.max()

    def __call__(self, td_error: Floats, step: float) -> Floats:
        """The signal for errors whose last axis is time."""
        shown, kernel = rectified(td_error, self.negative_gain), self.gain * self.weights(step)
        return self.baseline + np.apply_along_axis(np.convolve, -1, shown, kernel)[..., : shown.shape[-1]]


def rectified(td_error: Floats, negative_gain: float) -> Floats:
    return np.where(td_error < 0, negative_gain * td_error, td_error)
