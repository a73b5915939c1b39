"""The stock theories, by the names that the commands take."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Representation
from tdneuron.lab.rivals.anccr import ANCCR
from tdneuron.lab.rivals.kalman import KalmanTD
from tdneuron.lab.rivals.rescorla_wagner import RescorlaWagner
from tdneuron.lab.rules import USUAL_ALPHA, default_rule, rule_in_seconds
from tdneuron.lab.theories import Theory, names_of
from tdneuron.rules.prediction import AverageRewardTD, PearceHall

OF_TD = ("alpha", "horizon", "trace", "tau_z", "gamma", "lam")


def _like_td(kind: Any, *shared: str, **own: float) -> Callable[[float], Any]:
    def at_step(step: float) -> Any:
        usual = rule_in_seconds(step, USUAL_ALPHA).parameters()
        return kind(**{name: usual[name] for name in shared}, **own)

    return at_step


# Each gives the theory for a step of so many seconds.
THEORIES: dict[str, Callable[[float], Any]] = {
    "td": lambda step: rule_in_seconds(step, USUAL_ALPHA),
    "anccr": lambda step: ANCCR(),
    "rescorla-wagner": lambda step: RescorlaWagner(),
    "pearce-hall": _like_td(PearceHall, "alpha", "gamma", "lam"),
    "average-reward": _like_td(AverageRewardTD, "alpha", "lam", beta=0.001),
    "kalman": _like_td(KalmanTD, "gamma"),
}


def theory_of(given: Any, step: float) -> Any:
    """A stock theory for its name. Anything else stays as it is."""
    if not isinstance(given, str):
        return given
    checks.choice("A theory's name", given.lower(), THEORIES)
    return THEORIES[given.lower()](step)


def stock_theory(
    name: str, experiment: Experiment, representation: Representation, values: Mapping[str, float]
) -> Any:
    """One to predict with, at these values. A rule takes its usual parameters as `default_rule` does."""
    theory = theory_of(name, experiment.step)
    if isinstance(theory, Theory):
        theory = theory.settled(experiment)
        names = names_of(theory, experiment)
        for key in values:
            checks.choice(f"Each parameter of {name}", key, names)
        own = {names[key][0]: names[key][1](value) for key, value in values.items()}
        if len(own) < len(values):
            raise InputError("Give only one of horizon and gamma.")
        return replace(
            theory, **own, **{"representation": representation} if theory.takes_representations else {}
        )

    of_td = {key: value for key, value in values.items() if key in OF_TD}
    for key in values:
        checks.choice(f"Each parameter of {name}", key, dict.fromkeys([*OF_TD, *theory.parameters()]))
    if isinstance(theory, AverageRewardTD) and "horizon" not in of_td:
        of_td.setdefault("gamma", 1.0)
    usual = default_rule(experiment, representation, **of_td).parameters()
    return replace(theory, **usual, **{key: value for key, value in values.items() if key not in OF_TD})


def theories_of(given: Any, step: float) -> dict[str, Any]:
    """From a dict, or a list of theories or names. The default is all the stock ones."""
    if not isinstance(given, Mapping):
        listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        listed = list(THEORIES) if given is None else listed
        given = {each if isinstance(each, str) else type(each).__name__: each for each in listed}
        if len(given) < len(listed):
            raise InputError("Two of the theories have one name. Give a dict, with a name for each.")
    if len(given) < 2:
        raise InputError("Give at least two theories to compare.")
    return {str(name): theory_of(each, step) for name, each in given.items()}
