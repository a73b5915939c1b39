"""A water maze, after Foster, Morris and Dayan (2000), with sizes of our own."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable
from tdneuron.tasks.features import BUMPS, Encoder, as_rows
from tdneuron.tasks.place_cells import PlaceCells
from tdneuron.tasks.streams import Streams
from tdneuron.tasks.worlds import Pool, Task

MAX_POINTS = 1_000_000  # of starts, headings or cells
CELL_MARGIN = 1.02  # in radii; a grid keeps the cells within this, so that some lie along the wall
ROUNDING = 1e-9  # of the squared radius, so that rounding never decides whether the wall can be reached


@dataclass(frozen=True, kw_only=True)
class WaterMaze(Printable, Task):
    """A round pool about (0, 0), with a hidden platform. Lengths are in metres.

    Each action swims `step` along one of the `headings`, unless that would cross the wall. A step that ends on the
    platform pays `reward` and ends the episode, and any other pays `step_reward`. A probe trial has `platform=None`.

    `headings` and `starts` are counts, spread evenly anticlockwise from the east, with the starts at the wall.
    Or give the headings in degrees, and the starts as (x, y) places. The learner sees Gaussian place cells of standard
    deviation `width`. `cells` counts them across the pool, on a square grid, or gives their (x, y) centres.
    """

    radius: float = 1.0
    platform: Any = (0.35, 0.35)
    platform_radius: float = 0.1
    reward: float = 1.0
    step_reward: float = 0.0
    step: float = 0.06
    headings: Any = 8
    starts: Any = 4
    cells: Any = 15
    width: float = 0.16
    max_steps: int = 1200

    def __post_init__(self) -> None:
        for name in ("radius", "platform_radius", "step", "width"):
            self._keep(name, checks.number(name, getattr(self, name), 1e-9, 1e9))
        for name in ("reward", "step_reward"):
            self._keep(name, checks.number(name, getattr(self, name)))
        self._keep("max_steps", checks.whole_number("max_steps", self.max_steps, 1, 2**62))
        self._keep("headings", _count_or_list("headings", self.headings, (), 1, MAX_POINTS))
        self._keep("starts", _count_or_list("starts", self.starts, (2,), 1, MAX_POINTS))
        self._keep("cells", _count_or_list("cells", self.cells, (2,), 3, math.isqrt(MAX_POINTS)))
        if self.step > self.radius:
            raise InputError(f"step is {self.step:g}, which is more than the pool's radius, {self.radius:g}.")
        self._check_inside("A start", self.start_places)
        if self.platform is not None:
            self._check_platform()

    @cached_property
    def centres(self) -> Floats:
        """The place cells' centres, shaped (cell, axis)."""
        if not isinstance(self.cells, int):
            return np.array(self.cells)
        corner = np.full(2, self.radius)
        grid = PlaceCells((self.cells, self.cells), self.width, low=-corner, high=corner).centres
        return grid[np.hypot(*grid.T) <= CELL_MARGIN * self.radius]

    @property
    def moves(self) -> Floats:
        """Each action's step, shaped (action, axis)."""
        return self.step * _directions(self.headings)

    @property
    def start_places(self) -> Floats:
        """The (x, y) places at which an episode may start, shaped (start, axis)."""
        is_count = isinstance(self.starts, int)
        return self.radius * _directions(self.starts) if is_count else np.array(self.starts)

    def place_cells(self, positions: Any) -> Floats:
        """The rates as a (sample, cell) array, from positions shaped (sample, axis)."""
        places = as_rows("positions", positions, 2)
        n_bytes = 16 * len(places) * len(self.centres)
        checks.fits_in_memory("These place cells", n_bytes, "Use fewer cells or samples.")
        return np.exp(-self._sharpness * cdist(places, self.centres, "sqeuclidean"))

    @property
    def n_actions(self) -> int:
        return len(self.moves)

    @property
    def encoder(self) -> Encoder:
        return Encoder(BUMPS, len(self.centres), len(self.centres))

    @property
    def typical_steps(self) -> int:
        return self.max_steps if self.platform is None else math.ceil(10 * self.radius / self.step)

    @property
    def goal(self) -> tuple[float, ...]:
        """A row of `Pool.goals`. Nothing is within a radius of 0."""
        platform = (0.0, 0.0, 0.0) if self.platform is None else (*self.platform, self.platform_radius)
        return (*platform, self.reward, self.step_reward)

    def world(self, n_episodes: int, streams: Streams) -> Pool:
        goals = np.tile(self.goal, (n_episodes, 1))
        return Pool(self._reach, self.moves, self.start_places, goals, self.centres, self._sharpness)

    @property
    def _reach(self) -> float:
        return self.radius**2 * (1 + ROUNDING)

    @property
    def _sharpness(self) -> float:
        return 0.5 / self.width**2

    def _keep(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_inside(self, what: str, places: Floats) -> None:
        if (outside := np.hypot(*places.T) > math.sqrt(self._reach)).any():
            raise InputError(
                f"{what} is at {places[outside][0].tolist()}, outside the pool, which has radius "
                f"{self.radius:g} about (0, 0)."
            )

    def _check_platform(self) -> None:
        platform = checks.finite_array("platform", self.platform)
        if platform.shape != (2,):
            raise InputError(
                f"platform must be (x, y), or None for a probe trial, not {self.platform!r:.80}."
            )
        self._keep("platform", tuple(platform.tolist()))
        self._check_inside("The platform", platform[None])
        if (on_it := np.hypot(*(self.start_places - platform).T) < self.platform_radius).any():
            raise InputError(
                f"The start at {self.start_places[on_it][0].tolist()} is on the platform. Move one of them."
            )


def _count_or_list(name: str, given: Any, each: tuple[int, ...], least: int, most: int) -> Any:
    """A count, or as tuples a list of items that each have this shape."""
    if isinstance(given, Integral):
        return checks.whole_number(name, given, least, most)
    items = checks.finite_array(name, given)
    if not items.ndim or items.shape[1:] != each or not 0 < len(items) <= MAX_POINTS:
        raise InputError(
            f"{name} must be a whole number, or a list of 1 to {MAX_POINTS:,} "
            f"{'(x, y) places' if each else 'angles in degrees'}, not {given!r:.80}."
        )
    return tuple(map(tuple, items.tolist()) if each else items.tolist())


def _directions(given: Any) -> Floats:
    """Unit vectors, from a count or from degrees. Those along an axis are exact."""
    angles = np.radians(np.arange(given) * 360 / given if isinstance(given, int) else given)
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15) + 0.0
