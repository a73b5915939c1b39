"""From a lab's event log to predicted dopamine, fitted to its recording. All times are in seconds."""

from tdneuron.lab.designs import design
from tdneuron.lab.events import Events, read_events
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import Fit, fit
from tdneuron.lab.perturbations import Perturbation
from tdneuron.lab.prediction import Prediction, predict, rule_in_seconds
from tdneuron.lab.readout import Readout
from tdneuron.lab.recordings import Recording, read_recording
from tdneuron.lab.representations import CSC, BeliefStates, Context, FeatureArray, Microstimuli, Presence
from tdneuron.lab.units import per_step, time_constant

__all__ = [
    "CSC",
    "BeliefStates",
    "Context",
    "Events",
    "Experiment",
    "FeatureArray",
    "Fit",
    "Microstimuli",
    "Perturbation",
    "Prediction",
    "Presence",
    "Readout",
    "Recording",
    "design",
    "fit",
    "per_step",
    "predict",
    "read_events",
    "read_recording",
    "rule_in_seconds",
    "time_constant",
]
