"""Each subject's choices again, at its own fitted parameters: for regressors, and to confirm them on a neuron."""

from dataclasses import replace

import numpy as np

from tdneuron import checks
from tdneuron.batch import joined
from tdneuron.checks import Floats
from tdneuron.choices.likelihood import Likelihood
from tdneuron.job import Output, PairedJob
from tdneuron.model import Model, stacked
from tdneuron.running.replaying import output_bytes

RECORDED = ("td_error", "value", "action_values")


def replayed(likelihood: Likelihood, points: Floats, chances: Floats, model: Model) -> dict[str, Floats]:
    """What the model can record of RECORDED and the rule's state, shaped (subject, transition, …)."""
    rule, everyone = likelihood.rule, np.arange(len(points))
    settings, recordable = likelihood.settings(everyone, points), model.recordable(rule)
    record: dict[str, Output] = {
        name: recordable[name] for name in (*RECORDED, *rule.state) if name in recordable
    }
    batch = replace(likelihood.subjects.batch, behaviour_chance=chances)

    parts: dict[int, dict[str, Floats]] = {}
    for start in np.unique(settings["initial_weight"]):  # a job has one set of initial weights
        chosen = np.flatnonzero(settings["initial_weight"] == start)
        own = batch if len(chosen) == len(points) else joined([batch.runs(slice(k, k + 1)) for k in chosen])
        weights = likelihood.base + start * likelihood.shifted
        job = PairedJob(rule, {name: each[chosen] for name, each in settings.items()}, own, weights, record)
        checks.fits_in_memory(
            "The regressors", 4 * output_bytes(job, model, job.size), "Fit fewer subjects at once."
        )
        outputs = model.ready_for(job).run_paired(job)
        parts |= {k: {name: outputs[name][[place]] for name in record} for place, k in enumerate(chosen)}
    found = {name: each[:, 0] for name, each in stacked([parts[k] for k in everyone]).items()}
    if "action_values" in found:
        offered = likelihood.subjects.padded(likelihood.subjects.offered) == 1
        found["action_values"] = np.where(offered, found["action_values"][..., : batch.n_actions], np.nan)
    return found
