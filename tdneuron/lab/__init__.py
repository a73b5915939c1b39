"""From a lab's event log to predicted dopamine, fitted to its recording. All times are in seconds."""

from tdneuron.lazy import exports

_NAMES = {
    "events": ("Events", "read_events"),
    "recordings": ("Recording", "read_recording"),
    "experiment": ("Experiment",),
    "designs": ("design",),
    "perturbations": ("Perturbation",),
    "representations": ("CSC", "Presence", "Microstimuli", "Context", "BeliefStates", "FeatureArray"),
    "readout": ("Readout",),
    "prediction": ("predict", "Prediction"),
    "rules": ("rule_in_seconds",),
    "fitting": ("fit", "Fit"),
    "units": ("per_step", "time_constant"),
}
__all__, __getattr__, __dir__ = exports(__name__, _NAMES)
