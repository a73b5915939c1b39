"""The stock theories, by the names that the commands take."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Representation
from tdneuron.lab.rivals import THEORIES
from tdneuron.lab.rules import USUAL_ALPHA, default_rule, rule_in_seconds
from tdneuron.lab.theories import Theory, names_of
from tdneuron.rules.prediction import AverageRewardTD

OF_TD = ("alpha", "horizon", "trace", "tau_z", "gamma", "lam")


def theory_of(given: Any, step: float) -> Any:
    """A stock theory for its name. Anything else stays as it is."""
    if not isinstance(given, str):
        return given
    checks.choice("A theory's name", given.lower(), THEORIES)
    kind, shared, own = THEORIES[given.lower()]
    usual = rule_in_seconds(step, USUAL_ALPHA).parameters()
    return resolve_name(kind)(**{name: usual[name] for name in shared}, **own)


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
