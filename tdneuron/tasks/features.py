"""Features for continuous observations: tile coding and radial basis functions."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from tdneuron import checks
from tdneuron.backends.jit import inlined, kernel
from tdneuron.batch import MAX_WEIGHTS
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable

STATES, TILES, BUMPS = range(3)


class Encoder(NamedTuple):
    """A way to turn an observation into features, as Numba takes it. Arrays run over dimensions."""

    kind: int
    n_features: int
    n_active: int
    low: Floats = np.empty(0)
    high: Floats = np.empty(0)
    counts: Integers = np.empty(0, np.int64)  # of tiles, or centres, from low to high
    offsets: Floats = np.empty((0, 0))  # (tiling, dimension), in tiles
    widths: Floats = np.empty(0)  # of a bump, in distances between centres
    wraps: bool = False  # high is the same place as low


@dataclass(frozen=True, kw_only=True)
class Features(Printable, ABC):
    """`low` and `high` bound each dimension, and an observation beyond them counts as on the edge.

    In `act` they default to the environment's own bounds.
    """

    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            if (bound := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(checks.finite_array(name, bound).ravel().tolist()))
        if self.low is None or self.high is None:
            return
        if len(self.low) != len(self.high) or not self.low:
            raise InputError(
                f"low has {len(self.low)} values and high {len(self.high)}; give one a dimension."
            )
        if (empty := np.greater_equal(self.low, self.high)).any():
            raise InputError(f"high must exceed low, but in dimension {empty.argmax()} it does not.")

    def __call__(self, observations: Any) -> Any:
        """A sparse (time, feature) array, from observations shaped (time, dimension) or from just one."""
        encoder = self.encoder()
        seen = as_rows("observations", observations, len(encoder.low))
        shape = (len(seen), encoder.n_active)
        checks.fits_in_memory("Encoding these observations", 20 * math.prod(shape), "Encode fewer at once.")
        feature, level = np.empty(shape, np.int32), np.empty(shape)
        _encode_each(encoder, seen, feature, level)
        starts = np.arange(len(seen) + 1) * encoder.n_active
        return sparse.csr_array(
            (level.ravel(), feature.ravel(), starts), shape=(len(seen), encoder.n_features)
        )

    @property
    def n_features(self) -> int:
        return self.encoder().n_features

    def within(self, low: Floats, high: Floats) -> Self:
        """These features, with an environment's bounds for any that were left out."""
        bounds = {}
        for name, theirs in {"low": low, "high": high}.items():
            ours = getattr(self, name)
            # Some environments write "no bound" as the largest single-precision number.
            if ours is None and (unbounded := np.abs(theirs) > 1e30).any():
                raise InputError(
                    f"Dimension {unbounded.argmax()} of the observations has no bound. Give "
                    f"{type(self).__name__} the range that matters, as low=[…] and high=[…]."
                )
            if ours is not None and len(ours) != len(theirs):
                raise InputError(f"{name} has {len(ours)} values, but an observation has {len(theirs)}.")
            bounds[name] = theirs if ours is None else ours
        return replace(self, **bounds)

    @abstractmethod
    def encoder(self) -> Encoder: ...

    def _keep_counts(self, name: str, least: int) -> None:
        given = np.ravel(np.array(getattr(self, name), object))
        counts = tuple(checks.whole_number(name, count, least, MAX_WEIGHTS) for count in given)
        object.__setattr__(self, name, counts[0] if len(counts) == 1 else counts)

    def _axes(self, name: str) -> tuple[Floats, Floats, Integers]:
        if self.low is None or self.high is None:
            raise InputError(f"Outside `act`, {type(self).__name__} needs low=[…] and high=[…].")
        counts = getattr(self, name)
        if np.shape(counts) not in ((), (len(self.low),)):
            raise InputError(f"{name} must be one number, or one for each of {len(self.low)} dimensions.")
        return np.array(self.low), np.array(self.high), np.full(len(self.low), counts, np.int64)


@dataclass(frozen=True, kw_only=True)
class TileCoding(Features):
    """Tile coding, which turns continuous observations into binary features.

    There are `tilings` overlapping grids, and an observation turns on one feature in each, so divide α by `tilings`.
    `tiles` tiles span each dimension from `low` to `high`, which in `act` default to the environment's own bounds.

    Each grid has one more tile, to cover its shift. Grid k is shifted by k (1, 3, 5, …)/tilings of a tile, so that
    generalisation does not run along the diagonal.
    """

    tilings: int = 8
    tiles: Any = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tilings", checks.whole_number("tilings", self.tilings, 1, 10_000))
        self._keep_counts("tiles", least=1)

    def encoder(self) -> Encoder:
        low, high, tiles = self._axes("tiles")
        n_features = _size([self.tilings, *(tiles + 1).tolist()])
        shifts = np.outer(np.arange(self.tilings), 2 * np.arange(len(tiles)) + 1) % self.tilings
        return Encoder(TILES, n_features, self.tilings, low, high, tiles, shifts / self.tilings)


@dataclass(frozen=True, kw_only=True)
class RadialBasis(Features):
    """Radial basis functions, which turn continuous observations into Gaussian features of height 1.

    Their centres lie on a grid, with `centres` of them from `low` to `high` in each dimension. In `act`, those
    bounds default to the environment's own. `width` is their standard deviation, in units of the distance between
    neighbours.
    """

    centres: Any = 8
    width: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep_counts("centres", least=2)
        checks.number("width", self.width, low=0.001)

    def encoder(self) -> Encoder:
        low, high, centres = self._axes("centres")
        n_features = _size(centres.tolist())
        return Encoder(
            BUMPS, n_features, n_features, low, high, centres, widths=np.full(len(low), float(self.width))
        )


def as_rows(name: str, points: Any, n_dimensions: int) -> Floats:
    rows = checks.finite_array(name, points)
    if rows.ndim < 2:
        rows = rows.reshape(-1, 1) if n_dimensions == 1 else rows.reshape(1, -1)
    if rows.shape[1:] != (n_dimensions,):
        raise InputError(f"{name} must be shaped (time, {n_dimensions}), not {rows.shape}.")
    return rows


def _size(counts: list[int]) -> int:
    if math.prod(map(float, counts)) > MAX_WEIGHTS:  # an exact product of many dimensions is slow
        raise InputError(
            f"This would make more than {MAX_WEIGHTS:,} features. Use a coarser grid, or fewer dimensions."
        )
    return math.prod(counts)


@inlined
def _fraction(encoder: Encoder, observation: Floats, d: int) -> float:
    fraction = (observation[d] - encoder.low[d]) / (encoder.high[d] - encoder.low[d])
    return fraction % 1.0 if encoder.wraps else min(max(fraction, 0.0), 1.0)


@inlined
def encode(encoder: Encoder, observation: Floats, feature: Any, level: Floats) -> None:
    """Write the features that are on, and their levels. The observation must be finite."""
    if encoder.kind == TILES:
        for tiling in range(encoder.n_active):
            index = tiling
            for d in range(len(encoder.low)):
                tile = int(
                    _fraction(encoder, observation, d) * encoder.counts[d] + encoder.offsets[tiling, d]
                )
                index = index * (encoder.counts[d] + 1) + tile
            feature[tiling], level[tiling] = index, 1.0
        return
    # A Gaussian is a product over dimensions, so it takes only one exponential for each centre on each axis.
    level[0], block = 1.0, 1
    for d in range(len(encoder.low) - 1, -1, -1):
        spaces = encoder.counts[d] if encoder.wraps else encoder.counts[d] - 1
        place = _fraction(encoder, observation, d) * spaces
        for centre in range(encoder.counts[d] - 1, -1, -1):
            apart = abs(place - centre)
            distance = (min(apart, spaces - apart) if encoder.wraps else apart) / encoder.widths[d]
            height = math.exp(-0.5 * distance * distance)
            for k in range(block):
                feature[centre * block + k], level[centre * block + k] = centre * block + k, level[k] * height
        block *= encoder.counts[d]


@kernel
def _encode_each(encoder: Encoder, observations: Floats, feature: Any, level: Floats) -> None:
    for t in range(len(observations)):
        encode(encoder, observations[t], feature[t], level[t])
