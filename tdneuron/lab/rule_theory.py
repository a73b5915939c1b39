"""A trace rule on a representation, as a theory whose signal is δ."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tdneuron.checks import Floats
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Microstimuli, Representation, by_name, usual_names
from tdneuron.lab.theories import Theory
from tdneuron.ranges import Range, check_unswept, declared_ranges
from tdneuron.rules.prediction import AverageRewardTD
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.arguments import make_job
from tdneuron.tabular.model import Tabular

UNSTABLE = 50  # times the largest reward


@dataclass(frozen=True, kw_only=True)
class RuleTheory(Theory):
    rule: TraceRule
    representation: Representation = Microstimuli()  # noqa: RUF009 (it is frozen)
    initial_weight: float = 0.0

    takes_representations = True
    n_descents = 1  # since each representation gets a search

    @property
    def held(self) -> tuple[str, ...]:  # type: ignore[override]
        """A rule that subtracts the mean reward does so in place of discounting."""
        return ("gamma",) * isinstance(self.rule, AverageRewardTD)

    def __post_init__(self) -> None:
        check_unswept(self.rule.parameters())

    def signal(self, experiment: Experiment) -> Floats:
        return self.prepared(experiment)(**self.parameters())

    def parameters(self) -> dict[str, float]:
        return self.rule.parameters() | {"initial_weight": self.initial_weight}

    def variants(self, experiment: Experiment, given: Mapping[str, Representation] | None) -> dict[str, Self]:
        chosen = given or {name: by_name(name) for name in usual_names(bool(experiment.cues))}
        return {str(name): replace(self, representation=each) for name, each in chosen.items()}

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        paid = abs(experiment.reward[experiment.reward != 0])
        reward = float(np.median(paid)) if len(paid) else 1.0
        usual = {
            "alpha": Range(1e-4, 2.0, "log", usual=(0.002, 0.9)),
            "gamma": discount_range(experiment.step),
            "lam": _decay_range(0.0, 1e3, (0.05, 5), experiment.step),
            "initial_weight": Range(-2 * reward, 2 * reward, "linear", reward, (-0.1 * reward, 0.1 * reward)),
        }
        return usual | declared_ranges(self.rule)

    def aliases(self, experiment: Experiment) -> Mapping[str, tuple[str, Callable[[float], float]]]:
        return discount_aliases(experiment.step)

    def at(self, **values: float) -> Self:
        start = values.pop("initial_weight", self.initial_weight)
        return replace(self, rule=replace(self.rule, **values), initial_weight=start)  # type: ignore[arg-type]

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        # Packed once, since that costs more than learning does.
        job, _, _ = make_job(self.rule, experiment.episodes(self.representation), Tabular(), None, "td_error")

        def td_error(initial_weight: float, **values: float) -> Floats:
            settings = {name: np.array([value]) for name, value in values.items()}
            weights = job.initial_weights + initial_weight
            outputs = Tabular().run(replace(job, settings=settings, initial_weights=weights))
            is_stable = outputs["largest_error"].item() <= UNSTABLE * experiment.largest_reward
            return outputs["td_error"][0, 0] if is_stable else np.full(len(experiment), np.nan)

        return td_error


def discount_range(step: float) -> Range:
    return _decay_range(0.05, 1e4, (1, 100), step)


def discount_aliases(step: float) -> Mapping[str, tuple[str, Callable[[float], float]]]:
    decay = partial(units.per_step, step=step)
    return {"horizon": ("gamma", decay), "trace": ("lam", decay)}


def _decay_range(low: float, longest: float, usual: tuple[float, float], step: float) -> Range:
    """Of a factor for each step, from time constants in seconds."""
    high, *likely = units.per_step([longest, *usual], step).tolist()
    return Range(low, high, "decay", usual=tuple(likely))
