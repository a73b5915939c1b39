"""A water maze or a gridworld from above: the paths taken in it, and the values and policy learned."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import cbook, colormaps, patheffects
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.plot.style import PALETTE, new_figure, plain
from tdneuron.rules.policies import EpsilonGreedy, Softmax
from tdneuron.running import acting_results
from tdneuron.running.saved_task import task_of
from tdneuron.tasks.changing import Changing
from tdneuron.tasks.gridworld import FLOOR, WALL, Gridworld
from tdneuron.tasks.water_maze import WaterMaze

SIZE = (5.5, 4.5)
PIXELS, ARROWS = 101, 13  # across a pool
HALO = [patheffects.withStroke(linewidth=2, foreground="white")]  # so that a letter shows on any colour
MOST_LABELLED = 30  # rows or columns of a gridworld that each get a tick and a line


def arena(task: Any, ax: Any = None) -> Any:
    """Draw a water maze's wall and platform, or a gridworld's cells. Returns the axes."""
    view = _view(task, 0)
    ax = ax or new_figure(size=SIZE)[1]
    view.outline(ax)
    return ax


def paths(result: xr.Dataset, episodes: Any = -1, ax: Any = None, **look: Any) -> Any:
    """Draw the paths of one learner of `act(…, record="paths")`, with a dot at each start.

    `episodes` is one number or several, and the last by default. A task that changes is drawn as it was in the
    latest of them. `look` goes to Matplotlib.
    """
    task, taken = task_of(result), acting_results.paths(result)
    episodes = range(len(taken))[episodes] if isinstance(episodes, slice) else episodes
    numbers = [
        checks.whole_number("Each of episodes", each, -len(taken), len(taken) - 1) % len(taken)
        for each in checks.names(episodes)
    ]
    if not numbers:
        raise InputError("episodes is empty; give at least one.")
    latest = _view(task, max(numbers))
    ax = ax or new_figure(size=SIZE)[1]
    latest.outline(ax)
    few = len(numbers) <= len(PALETTE)
    for k, episode in enumerate(numbers):
        places = _view(task, episode).route(taken[episode], bool(result.terminated[episode]))
        colour = PALETTE[k] if few else colormaps["viridis"](0.9 * k / len(numbers))
        style = {
            "color": colour,
            "linewidth": 1.2,
            "marker": "o",
            "markevery": [0],
            "label": f"episode {episode}",
        }
        ax.plot(*places.T, **cbook.normalize_kwargs(style, Line2D) | cbook.normalize_kwargs(look, Line2D))
    if few and len(numbers) > 1:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def policy_map(result: xr.Dataset, task: Any = None, ax: Any = None, **look: Any) -> Any:
    """Draw one learner's final value of each place, with arrows for its policy.

    An actor's arrow is its mean move, so it is short where the actor is unsure. Other rules show their best action's
    value, and their mean greedy move. Give the `task` if the result is not from `act`. `look` goes to Matplotlib.
    """
    if not isinstance(result, xr.Dataset) or "action" not in result.dims:
        raise InputError("policy_map needs the result of a control rule, with all its actions.")
    checks.one_learner("This result", result.weights, ("feature", "action"))
    if "diverged" in result and result.diverged:
        raise InputError(
            "This learner diverged, so it has no values to draw. Choose another, or lower alpha."
        )
    task = task_of(result, "Give the task too.") if task is None else task
    view, has_actor = _view(task, result.attrs.get("n_episodes", 1) - 1), "preferences" in result
    by_action = result["preferences" if has_actor else "weights"].transpose("feature", "action")
    if by_action.shape != (shape := (task.encoder.n_features, task.n_actions)):
        raise InputError(f"The result has {by_action.shape} features and actions, and this task has {shape}.")
    weights = checks.finite_array("weights", result.weights.transpose("feature", ...))
    ax = ax or new_figure(size=SIZE)[1]
    image = view.shade(ax, weights.reshape(len(weights), -1), look)
    label = "value V" if has_actor else "best action's value Q"
    ax.figure.colorbar(image, ax=ax, label=f"{label} (reward units)")
    places, preferences, moves = view.choices(by_action.values)
    mean = (Softmax(1.0) if has_actor else EpsilonGreedy(0.0)).probabilities(preferences) @ moves
    style = {"color": "white", "edgecolor": "black", "linewidth": 0.4, "minlength": 0, "pivot": "middle"}
    ax.quiver(*places.T, *mean.T, angles="xy", scale_units="xy", scale=1, **style)
    view.outline(ax)
    return ax


class View(ABC):
    """Places are (x, y) on the axes."""

    def __init__(self, task: Any) -> None:
        self.task = task

    @abstractmethod
    def outline(self, ax: Any) -> None: ...

    @abstractmethod
    def route(self, path: Floats, terminated: bool) -> Floats: ...

    @abstractmethod
    def shade(self, ax: Any, weights: Floats, look: dict[str, Any]) -> Any:
        """An image of the largest value at each place, from weights shaped (feature, unit)."""

    @abstractmethod
    def choices(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The arrows' places, the actions' values there, and each action's arrow."""


class PoolView(View):
    def outline(self, ax: Any) -> None:
        maze = self.task
        ax.add_patch(Circle((0, 0), maze.radius, fill=False, color="black"))
        if maze.platform is not None:
            ax.add_patch(
                Circle(maze.platform, maze.platform_radius, fill=False, color=PALETTE[3], lw=2, zorder=3)
            )
        limits = (-1.05 * maze.radius, 1.05 * maze.radius)
        ax.set(xlabel="x (m)", ylabel="y (m)", xlim=limits, ylim=limits, aspect="equal")

    def route(self, path: Floats, terminated: bool) -> Floats:
        return path

    def shade(self, ax: Any, weights: Floats, look: dict[str, Any]) -> Any:
        places, radius = self._grid(PIXELS), self.task.radius
        values = (self.task.place_cells(places) @ weights).max(axis=1)
        # Places outside the pool must not set the colours' range.
        values[np.hypot(*places.T) > radius * (1 + 2 / PIXELS)] = np.nan
        image = ax.pcolormesh(*(each.reshape(PIXELS, -1) for each in (*places.T, values)), **look)
        image.set_clip_path(Circle((0, 0), radius, transform=ax.transData))
        return image

    def choices(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        maze, places = self.task, self._grid(ARROWS)
        places = places[np.hypot(*places.T) < 0.99 * maze.radius]
        return places, maze.place_cells(places) @ weights, maze.moves / maze.step * 2 * maze.radius / ARROWS

    def _grid(self, across: int) -> Floats:
        side = np.linspace(-self.task.radius, self.task.radius, across)
        return np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)


class GridView(View):
    MOVES = np.array(Gridworld.MOVES)[:, ::-1]

    def outline(self, ax: Any) -> None:
        cells, (rows, columns) = self.task.cells, self.task.shape
        ax.imshow(np.ma.masked_equal(cells == WALL, False), cmap="Greys", vmin=0, vmax=1.5)
        ax.set(xlabel="column", ylabel="row")
        if max(rows, columns) > MOST_LABELLED:
            return
        ax.hlines(np.arange(rows + 1) - 0.5, -0.5, columns - 0.5, color="0.8", linewidth=0.8, zorder=0.5)
        ax.vlines(np.arange(columns + 1) - 0.5, -0.5, rows - 0.5, color="0.8", linewidth=0.8, zorder=0.5)
        for row, column in np.argwhere(~np.isin(cells, [FLOOR, WALL])):
            ax.text(
                column - 0.42,
                row - 0.42,
                plain(cells[row, column]),
                va="top",
                weight="bold",
                path_effects=HALO,
            )
        ax.set(xticks=range(columns), yticks=range(rows))

    def route(self, path: Floats, terminated: bool) -> Floats:
        """A path leaves out its terminal cell, so that is drawn only if it can be no other. A restart is a gap."""
        places = self._places(path)
        if terminated:
            ends = self._places(np.flatnonzero(np.isin(self.task.cells, list(self.task.terminal))))
            near = ends[np.abs(ends - places[-1]).sum(axis=1) == 1]
            places = np.vstack([places, near]) if len(near) == 1 else places
        jumps = np.flatnonzero(np.abs(np.diff(places, axis=0)).sum(axis=1) > 1)
        return np.insert(places, jumps + 1, np.nan, axis=0)

    def shade(self, ax: Any, weights: Floats, look: dict[str, Any]) -> Any:
        return ax.imshow(
            np.where(self.task.vacant, np.nan, weights.max(axis=1)).reshape(self.task.shape), **look
        )

    def choices(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        states = np.flatnonzero(~self.task.vacant)
        return self._places(states), weights[states], 0.6 * self.MOVES

    def _places(self, states: Any) -> Floats:
        return np.column_stack(np.divmod(states, self.task.shape[1])[::-1]).astype(float)


def _view(task: Any, episode: int) -> View:
    task = task.at(episode) if isinstance(task, Changing) else task
    if not isinstance(task, WaterMaze | Gridworld):
        raise InputError(f"Only a WaterMaze or a Gridworld can be drawn from above, not {task!r:.80}.")
    return PoolView(task) if isinstance(task, WaterMaze) else GridView(task)
