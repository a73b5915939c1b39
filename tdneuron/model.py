"""What `simulate` asks of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from tdneuron.checks import Floats
from tdneuron.job import Job, Output, PairedJob, Size, outputs_named
from tdneuron.rules.printing import Printable
from tdneuron.rules.rule import Rule


class Cost(NamedTuple):
    """A rough forecast for one core. It steers chunking and the choice of back end, never a result."""

    seconds: float
    n_bytes: float


def placed(part: Floats, whole: Floats, learners: tuple[slice, slice]) -> Floats:
    """`whole`, with the outputs of some (run, setting) learners in it. It grows if theirs are longer, as spikes are."""
    lacking = np.maximum(np.subtract(part.shape[2:], whole.shape[2:]), 0)
    if lacking.any():
        whole = np.pad(whole, [(0, n) for n in (0, 0, *lacking)], constant_values=np.nan)
    whole[*learners, *map(slice, part.shape[2:])] = part
    return whole


def stacked(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The outputs of jobs that have one run each, as if they were one job."""
    outputs = {}
    for name in parts[0]:
        longest = np.max([part[name].shape for part in parts], axis=0)
        outputs[name] = np.full((len(parts), *longest[1:]), np.nan)
        for whole, part in zip(outputs[name], parts, strict=True):
            whole[*map(slice, part[name].shape[1:])] = part[name][0]
    return outputs


@dataclass(frozen=True, kw_only=True)
class Model(Printable, ABC):
    """The base class of everything that carries out rules, such as `Tabular` and `PhasicNeuron`.

    To write your own, extend this as a frozen dataclass and define `run`. Its fields are saved with each result.
    """

    records: ClassVar[tuple[str, ...]] = ("td_error", "value", "episode_weights", "step_weights")

    @abstractmethod
    def run(self, job: Job) -> dict[str, Floats]:
        """Learn from the job's episodes, and return an array for each of `job.outputs`.

        `blank_outputs` makes arrays of the right shapes. Runs that are shorter than the longest are padded with NaN.
        """

    def run_paired(self, job: PairedJob) -> dict[str, Floats]:
        """As `run`, for runs that each have their own setting."""
        return stacked([self.run(each) for each in job.apart()])

    def cost(self, size: Size) -> Cost:
        """A rough forecast of the seconds and bytes that a job of this size takes. It never affects a result."""
        return Cost(1e-5 * size.learners * size.rows, 8 * size.synapses)

    def recordable(self, rule: Rule) -> dict[str, Output]:
        """What `record` may name: this model's `records`, and the rule's state."""
        state = {
            name: Output(("transition",), f"{name} after each transition")
            for name in getattr(rule, "state", ())
        }
        names = (name for name in self.records if rule.control or name != "action_values")
        return outputs_named(*names) | state

    def refusal(self, rule: Rule, intervened: bool) -> str | None:
        """Why this model cannot express the rule, or the episodes' interventions, if it cannot."""
        return None

    @property
    def untouched_value(self) -> str | None:
        """The name of a record that gives a state's weight as its episode began, or None.

        A model whose weights change only through visits can name one, and scoring then takes less memory.
        """
        return None

    def td_error_at_rest(self, reward: Floats) -> Floats:
        """What the model makes of reward + γ V_next - V_last, for each reward, while every value is 0."""
        return reward

    @property
    def drift(self) -> float:
        """A generous measure of how far noise alone may move a weight."""
        return 0.0

    def ready_for(self, job: Job) -> "Model":
        """This model with any open choice settled, once, so that every chunk of the job runs alike."""
        return self

    @property
    def runs_in_threads(self) -> bool:
        """Whether `run` is thread-safe and releases the GIL. If not, chunks go to other processes."""
        return True

    @property
    def time_grid(self) -> tuple[int, float]:
        """Samples of each signal in one row of the batch, and the seconds between them."""
        return 0, 0.0

    def lengths(self, size: Size) -> dict[str, int]:
        """The length of each dimension of an output."""
        return {
            "feature": size.features,
            "action": size.actions,
            "transition": size.transitions,
            "episode": size.episodes,
            "time": size.rows * self.time_grid[0],
        }

    def output_shape(self, output: Output, size: Size) -> tuple[int, ...]:
        """The shape of an output: (run, setting), and then its own dimensions."""
        return (size.runs, size.settings, *(self.lengths(size)[dimension] for dimension in output.dimensions))

    def blank_outputs(self, job: Job) -> dict[str, Floats]:
        """Arrays for `run` to fill. If it leaves `largest_error` at 0, only final weights can show divergence."""
        blanks = {
            name: np.full(self.output_shape(output, job.size), np.nan) for name, output in job.outputs.items()
        }
        blanks["largest_error"][:] = 0
        return blanks
