"""Rival theories of dopamine. Pearce-Hall and average-reward TD are trace rules, in `rules/prediction.py`."""

# For each stock theory's name: its class, the parameters that it takes from the usual TD(λ), and any others that it
# needs. The classes are not imported here, so that the commands' help can list the names quickly.
THEORIES: dict[str, tuple[str, tuple[str, ...], dict[str, float]]] = {
    "td": ("tdneuron.rules.prediction:TDLambda", ("alpha", "gamma", "lam"), {}),
    "anccr": ("tdneuron.lab.rivals.anccr:ANCCR", (), {}),
    "rescorla-wagner": ("tdneuron.lab.rivals.rescorla_wagner:RescorlaWagner", (), {}),
    "pearce-hall": ("tdneuron.rules.prediction:PearceHall", ("alpha", "gamma", "lam"), {}),
    "average-reward": ("tdneuron.rules.prediction:AverageRewardTD", ("alpha", "lam"), {"beta": 0.001}),
    "kalman": ("tdneuron.lab.rivals.kalman:KalmanTD", ("gamma",), {}),
}
