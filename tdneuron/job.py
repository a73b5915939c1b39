"""What a model is asked to do: the learners, their episodes, and the outputs to keep."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from tdneuron.batch import Batch
from tdneuron.checks import Floats
from tdneuron.rules.rule import Rule
from tdneuron.scoring import Scoring


class Output(NamedTuple):
    dimensions: tuple[str, ...]  # after (run, setting); `action` has length 1 in prediction
    long_name: str
    units: str = "1"


OUTPUTS = {
    "weights": Output(("feature", "action"), "final weight"),
    "largest_error": Output((), "largest |δ|, by which divergence is judged"),
    "td_error": Output(("transition",), "TD error δ"),
    "value": Output(("transition",), "value of the state being left"),
    "action_values": Output(("transition", "action"), "value of each action, as the choice was made"),
    "arrival_value": Output(("transition",), "value of the state being left, as it was on arrival"),
    "episode_weights": Output(("episode", "feature", "action"), "weight after each episode"),
    "step_weights": Output(("transition", "feature", "action"), "weight after each transition"),
    "rms_error": Output(("episode",), "RMS error (reward units)"),
    "x": Output(("time", "feature"), "feature x"),
    "z": Output(("time", "feature", "action"), "trace z"),
    "delta": Output(("time",), "TD error δ"),
    "V": Output(("time", "action"), "value V"),
    "w": Output(("time", "feature", "action"), "weight w"),
    "dopamine_spikes": Output(("time", "cell"), "spikes in each time step"),
    "spikes": Output(("population", "spike"), "time of each spike", "s"),
    "spike_cell": Output(("population", "spike"), "cell that fired each spike"),
}
LABELS = {"population": ("features", "values", "dopamine", "actors")}
SIGNALS = ("x", "z", "delta", "V", "w")
DIMENSIONS = {
    "cumulant",
    "run",
    "diverged",
    *(dimension for output in OUTPUTS.values() for dimension in output.dimensions),
}


def outputs_named(*names: str) -> dict[str, Output]:
    return {name: OUTPUTS[name] for name in names}


def completed(record: dict[str, Output]) -> dict[str, Output]:
    """With the outputs that come with those asked for."""
    return record | outputs_named(*["spike_cell"] * ("spikes" in record))


class Size(NamedTuple):
    """How large a job is. Counts of rows, transitions and episodes are those of the longest run."""

    runs: int
    settings: int
    rows: int
    transitions: int
    episodes: int
    features: int
    actions: int  # value units: an actor's critic is one more, and comes last
    active: int  # the most features on at once

    @property
    def learners(self) -> int:
        return self.runs * self.settings

    @property
    def synapses(self) -> int:
        return self.learners * self.features * self.actions


@dataclass(frozen=True, eq=False)
class Job:
    """The work that `simulate` hands to `Model.run`. You need it only to write a model of your own.

    There is one learner for each pair of a run in `batch` and a setting of `rule`. `settings` has an array for each
    of the rule's numeric fields, with one value for each setting. Every learner starts from `initial_weights`,
    shaped (feature, action), and `record` holds the optional outputs that were asked for.
    """

    rule: Rule
    settings: dict[str, Any]  # each numeric field of the rule, as an array with one value a setting
    batch: Batch
    initial_weights: Floats  # (feature, action), or (feature, cumulant) while the rewards have columns
    record: dict[str, Output]
    scoring: Scoring | None = None  # with this, `outputs` has rms_error
    first_run: int = 0  # in the whole job, of which this may be a part

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {type(self.rule).__name__}, {self.size}>"

    @property
    def outputs(self) -> dict[str, Output]:
        """The arrays that the model must return, by name."""
        score = ["rms_error"] if self.scoring else []
        return outputs_named("weights", "largest_error") | completed(self.record) | outputs_named(*score)

    @cached_property
    def size(self) -> Size:
        """The numbers of runs, settings, transitions, features and so on."""
        batch = self.batch
        return Size(
            runs=batch.n_runs,
            settings=len(self.settings["alpha"]),
            rows=int(batch.rows_per_run.max()),
            transitions=int((batch.rows_per_run - batch.episodes_per_run).max()),
            episodes=int(batch.episodes_per_run.max()),
            features=batch.n_features,
            actions=batch.n_actions + self.rule.has_actor,
            active=batch.most_active,
        )

    def unscored(self) -> "Job":
        """The job as a model sees it: recording what the score needs."""
        if not self.scoring:
            return self
        return replace(self, record=self.record | outputs_named(self.scoring.record), scoring=None)

    def part(self, runs: slice, settings: slice) -> "Job":
        """The job for some of these runs and settings."""
        chosen = {name: values[settings] for name, values in self.settings.items()}
        first_run = self.first_run + runs.start
        return replace(self, settings=chosen, batch=self.batch.runs(runs), first_run=first_run)


class PairedJob(Job):
    """One learner for each run, at a setting of its own. See `Model.run_paired`."""

    @cached_property
    def size(self) -> Size:
        return super().size._replace(settings=1)

    def apart(self) -> list[Job]:
        crossed = Job(self.rule, self.settings, self.batch, self.initial_weights, self.record)
        return [crossed.part(slice(k, k + 1), slice(k, k + 1)) for k in range(self.batch.n_runs)]
