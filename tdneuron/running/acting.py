"""`act`: a control rule, an environment and a model give a Dataset."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tdneuron import checks
from tdneuron.acting_job import COLUMNS, ActingJob, ActingModel
from tdneuron.batch import MAX_WEIGHTS
from tdneuron.chunks import Chunk
from tdneuron.errors import InputError
from tdneuron.job import Size, completed
from tdneuron.model import Cost, Model
from tdneuron.rules.policies import EpsilonGreedy, Policy, Softmax
from tdneuron.rules.rule import LambdaByState, Rule
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running import acting_results, datasets, divergence, runner
from tdneuron.running.arguments import check_features, check_model, control_rule, first_weights
from tdneuron.running.executor import Arrays, Executor
from tdneuron.running.grid import Grid
from tdneuron.tasks.features import BUMPS, STATES, Features
from tdneuron.tasks.gym import GymTask
from tdneuron.tasks.streams import new_streams
from tdneuron.tasks.worlds import Task


def act(
    rule: Rule,
    environment: Any,
    model: Model,
    n_episodes: int,
    *,
    policy: Policy | None = None,
    runs: int | None = None,
    seed: int | None = None,
    features: Features | None = None,
    initial_weights: Any = None,
    max_steps: int | None = None,
    record: str | Iterable[str] = (),
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    is_sweep: bool = False,
) -> xr.Dataset:
    """Let `model` choose its own actions for `n_episodes` episodes, and learn from them by a control `rule`.

    `environment` is a task from `tdneuron.tasks`, or a Gymnasium environment, its id, or a function that makes one.
    Continuous observations need `features`, such as `tasks.TileCoding()`. `policy` chooses the actions. It is
    `EpsilonGreedy(0.1)` by default, and an actor has its own. An episode is cut short after `max_steps`: by default
    10,000, or a water maze's own limit. Without a `seed`, a fresh one is drawn and kept in the result.

    The result is an xarray Dataset with the final `weights`, and each episode's `steps`, `returns` and `terminated`.
    `runs` asks for that many independent learners, along the dimension `run`. Each sequence in the rule or the
    policy adds a dimension of its name.

    `record` names what else to keep:

    - `"episodes"` for `played`, and `"paths"` for `paths`
    - `"td_error"`, `"value"` and `"action_values"`, at each transition
    - a bandit's `"reward_chances"`, and any variable in the rule's `state`, for each episode
    - a neuron's signals against time, such as `"delta"`, `"dopamine"` and `"spikes"`

    The other arguments are those of `simulate`.
    """
    rule = control_rule("act", rule)
    check_model(model, rule)
    if not isinstance(model, ActingModel):
        raise InputError(f"{type(model).__name__} cannot act. Use Tabular, PhasicNeuron or SpikingNeuron.")
    optional = {"policy": policy, "runs": runs, "max_steps": max_steps}
    policy, task, seed = _policy(rule, policy), _task(rule, environment, features), checks.settled(seed)
    names, offered = checks.names(record), model.signals_in_action(rule)
    columns = [name for name in COLUMNS if name != "action_values" or name in model.records]
    for name in names:
        checks.choice("Each name in record", name, [*columns, "reward_chances", *rule.state, *offered])
    n_episodes = checks.whole_number("n_episodes", n_episodes, low=1)
    max_steps = task.max_steps if max_steps is None else checks.whole_number("max_steps", max_steps, 1, 2**62)
    n_runs = 1 if runs is None else checks.whole_number("runs", runs, low=1)
    grid, encoder = Grid(rule.parameters() | ({} if rule.has_actor else policy.parameters())), task.encoder
    shape = (encoder.n_features, task.n_actions)
    n_bytes = 16 * n_runs * len(grid) * (math.prod(shape) + (5 + len(rule.state)) * n_episodes)
    checks.fits_in_memory("The result", n_bytes, "Use fewer episodes, runs or settings.")

    about = datasets.provenance(
        rule=rule,
        model=model,
        policy=policy,
        environment=task.description if isinstance(task, GymTask) else task,
        features=task.features if isinstance(task, GymTask) else None,
        record=list(names),
        defaults=[name for name, given in optional.items() if given is None],
    ) | {
        "seed": seed,
        "max_steps": max_steps,
        "one_hot": int(encoder.kind == STATES),
        "has_actor": int(rule.has_actor),
    }
    about |= {"n_episodes": n_episodes, "n_runs": n_runs, "n_features": shape[0], "n_actions": shape[1]}
    settings = grid.settings()
    settings.setdefault(policy.name, np.ones(len(grid)))  # an actor's temperature
    if rule.formulas.target and getattr(rule, "target", None) is None:
        rule = replace(rule, target=policy)  # type: ignore[call-arg]
        settings[f"target_{policy.name}"] = settings[policy.name]
    check_features(rule, shape, encoder.kind == STATES, binary=encoder.kind != BUMPS)
    job = ActingJob(
        rule=rule,
        policy=policy,
        task=task,
        settings=settings,
        streams=new_streams(seed, n_runs),
        initial_weights=first_weights(rule, initial_weights, shape),
        n_episodes=n_episodes,
        max_steps=max_steps,
        record=tuple(name for name in names if name not in offered),
        signals=completed({name: offered[name] for name in names if name in offered}),
    )
    chances = _reward_chances(task, n_episodes, seed, runs) if "reward_chances" in names else {}
    executor = Executor(workers, client, checkpoint, progress)
    outputs = runner.run(ClosedLoop(job, about), model, executor, grid, is_sweep or runs is not None)
    result = acting_results.assemble(job, model, grid, runs is not None, outputs)
    result.attrs |= about  # each copy of the Dataset costs as much as thousands of steps on the table
    return result.assign(chances) if chances else result


def _policy(rule: TraceRule, given: Any) -> Policy:
    default = Softmax(1.0) if rule.has_actor else EpsilonGreedy(0.1)
    policy = default if given is None else given
    if not isinstance(policy, Policy):
        raise InputError(f"policy must be EpsilonGreedy(…) or Softmax(…), not {policy!r:.80}.")
    if rule.has_actor and policy != default:
        raise InputError(
            f"{type(rule).__name__} chooses by the softmax of its own preferences, so leave policy out. "
            "A smaller actor_alpha has the effect of a higher temperature."
        )
    if shared := rule.parameters().keys() & policy.parameters().keys():
        raise InputError(
            f"{type(rule).__name__} and the policy both have a {min(shared)}. Rename the rule's."
        )
    return policy


def _task(rule: TraceRule, environment: Any, features: Features | None) -> Task | GymTask:
    if features is not None and not isinstance(features, Features):
        raise InputError(
            f"features must be tasks.TileCoding(…) or tasks.RadialBasis(…), not {features!r:.80}."
        )
    if isinstance(environment, Task) and features is not None:
        own = "states" if environment.encoder.kind == STATES else "its own place cells"
        raise InputError(f"{type(environment).__name__} has {own}, so leave features out.")
    task = environment if isinstance(environment, Task) else GymTask(environment, features)
    encoder = task.encoder
    checks.whole_number("The number of weights", encoder.n_features * task.n_actions, 1, MAX_WEIGHTS)
    if isinstance(rule.lam, LambdaByState) and (encoder.kind, encoder.n_features) != (
        STATES,
        len(rule.lam.values),
    ):
        raise InputError("LambdaByState needs one lam for each state. With features, use LambdaByTime.")
    return task


def _reward_chances(task: Any, n_episodes: int, seed: int, runs: int | None) -> dict[str, xr.DataArray]:
    if not hasattr(task, "reward_chances"):
        raise InputError(f"{type(task).__name__} has no arms, so it has no chances of reward.")
    met = task.reward_chances(n_episodes, seed, runs)
    dimensions, arms = ("run", "episode", "arm")[-met.ndim :], {"arm": np.arange(met.shape[-1])}
    return {"reward_chances": xr.DataArray(met, arms, dimensions, attrs={"long_name": "chance of reward"})}


class ClosedLoop(runner.Workload):
    def __init__(self, job: ActingJob, about: dict[str, Any]) -> None:
        self.job, self.about, self.size = job, about, job.size

    def ready(self, model: Any) -> Model:
        return model.ready_to_act(self.job)

    def cost(self, model: Any, size: Size) -> Cost:
        return model.acting_cost(self.job, size)

    def runs_in_threads(self, model: Model) -> bool:
        return model.runs_in_threads and not isinstance(self.job.task, GymTask)

    def call(self, model: Any, chunk: Chunk | None) -> Callable[[], Arrays]:
        return partial(model.act, self.job.part(*chunk) if chunk else self.job)

    def blank_outputs(self, model: Model) -> Arrays:
        return self.job.blank_outputs()

    def identity(self, model: Model) -> list[Any]:
        job, task = self.job, self.job.task
        environment = [task.identity()] if isinstance(task, GymTask) else getattr(task, "outcomes", ())
        return [self.about, job.n_episodes, job.streams, job.initial_weights, *environment]

    def has_diverged(self, model: Model, outputs: Arrays) -> divergence.Flags:
        job, gamma, size = self.job, self.job.settings["gamma"], self.size
        terminated, firsts = outputs["terminated"].ravel() == 1, np.arange(size.learners) * size.episodes
        sums = (
            divergence.chained(np.fmax(outputs[name], 0).ravel(), terminated, firsts).reshape(size[:2])
            for name in ("payoff", "steps")
        )
        earnings = divergence.Earnings(np.nanmax(outputs["largest_reward"], axis=2), *sums)
        initial = np.abs(divergence.of_values(job.rule, job.initial_weights)).max() * size.active
        at_rest = divergence.at_rest(job.rule, job.settings, model)
        allowed = divergence.limit(earnings.largest_return(gamma), earnings, gamma, initial, at_rest)
        largest = divergence.largest_weight(divergence.of_values(job.rule, outputs["weights"]))
        return ~(np.maximum(outputs["largest_error"], largest) <= allowed)
