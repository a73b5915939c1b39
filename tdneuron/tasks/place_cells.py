"""Place cells: radial basis functions whose size is given in the units of position."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.backends.jit import kernel
from tdneuron.batch import MAX_WEIGHTS
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.tasks.features import BUMPS, Encoder, Features, as_rows, encode


@dataclass(frozen=True)
class PlaceCells(Features):
    """`n` place cells on a grid from `low` to `high`, with Gaussian fields of height 1.

    `width` is the fields' standard deviation, in the unit of position. In an arena, `n` is a square number, or a
    pair that counts the cells along x and along y. `low` and `high` default to the extent of the path. On a
    `circular` track they must be given, and are the same place.
    """

    n: Any
    width: float
    _: KW_ONLY
    circular: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep_counts("n", least=2)
        checks.whole_number("The number of cells", math.prod(np.ravel(self.n).tolist()), 2, MAX_WEIGHTS)
        if checks.number("width", self.width) <= 0:
            raise InputError(f"width must be above 0, but it is {self.width!r}.")
        if self.circular and (self.low is None or self.high is None or len(self.low) != 1):
            raise InputError("A circular track needs one low and one high, as in low=0, high=360.")

    def rates(self, positions: Any) -> Floats:
        """The cells' rates as a (sample, cell) array, from positions shaped (sample, dimension)."""
        encoder = self.encoder()
        rows = as_rows("positions", positions, len(encoder.low))
        shape = (len(rows), encoder.n_features)
        checks.fits_in_memory("These place cells", 8 * math.prod(shape), "Use fewer cells or samples.")
        rates = np.empty(shape)
        _fill(encoder, rows, np.empty(encoder.n_active, np.int32), rates)
        return rates

    @property
    def centres(self) -> Floats:
        """The fields' centres, shaped (cell, dimension). The last dimension changes fastest."""
        axes = [
            np.linspace(low, high, count, endpoint=not self.circular)
            for low, high, count in zip(*self._grid(), strict=True)
        ]
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

    def encoder(self) -> Encoder:
        low, high, counts = self._grid()
        spacing = (high - low) / (counts if self.circular else counts - 1)
        n = int(counts.prod())
        return Encoder(BUMPS, n, n, low, high, counts, widths=self.width / spacing, wraps=bool(self.circular))

    def _grid(self) -> tuple[Floats, Floats, Integers]:
        if self.low is None or self.high is None:
            raise InputError(
                "These place cells have no bounds yet. Give low and high, or use path.cover(cells)."
            )
        low, high, counts = self._axes("n")
        if isinstance(self.n, int):
            counts[:] = side = round(self.n ** (1 / len(low)))
            if side ** len(low) != self.n:
                raise InputError(
                    f"{self.n} cells do not make an even grid in {len(low)} dimensions. Give "
                    f"n={max(side, 2) ** len(low)}, or the cells along each side, as in n={(20, 10, 5)[: len(low)]}."
                )
        return low, high, counts


@kernel
def _fill(encoder: Encoder, positions: Floats, cell: Any, rates: Floats) -> None:
    """Every cell is on, in order, so one row of their numbers serves for all the samples."""
    for t in range(len(positions)):
        encode(encoder, positions[t], cell, rates[t])
