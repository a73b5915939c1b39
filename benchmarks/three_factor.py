"""Three-factor STDP in a user's own network. Both sides are timed over the compiled loop alone."""

from typing import Any

from benchmarks.measure import apart, installed, side_by_side


def ours(n_inputs: int, dt_ms: float, predrawn: bool, seed: int, bounds: Any = None) -> tuple[float, Any]:
    from brian2 import Hz, second

    import tdneuron as td
    from benchmarks.rivals.brian2_three_factor import timed

    def plastic(inputs: Any, cells: Any) -> Any:
        return td.ThreeFactorSynapses(
            inputs,
            cells,
            modulator="level - 100",
            learning_rate=1e-4 * Hz,
            tau_z=1 * second,
            eligibility=td.STDP(),
            on_pre="current_post += scale * w",
            bounds=bounds,
        )

    return timed(n_inputs, dt_ms, predrawn, seed, plastic)


def nest(n_inputs: int) -> tuple[float, None]:
    from benchmarks.rivals.nest_three_factor import run

    return run(n_inputs, 10)["seconds"], None


def against_brian2(n_inputs: int, dt_ms: float, seed: int) -> dict[str, Any]:
    workload = (n_inputs, dt_ms, True, seed)
    return side_by_side(("three_factor.ours", *workload), ("rivals.brian2_three_factor.timed", *workload))


def with_bounds(seed: int) -> dict[str, Any]:
    """They are too wide to be reached, so that the weights still agree with the rival's."""
    workload = (1000, 0.1, True, seed)
    return side_by_side(
        ("three_factor.ours", *workload, (-1e6, 1e6)), ("rivals.brian2_three_factor.timed", *workload)
    )


def with_poisson_groups(seed: int) -> dict[str, Any]:
    """Inputs drawn inside the loop. `ceiling` is the speedup of synapses that do not learn at all."""
    from benchmarks.rivals.brian2_three_factor import static

    workload, rival = (1000, 0.1, False, seed), "rivals.brian2_three_factor.timed"
    report = side_by_side(("three_factor.ours", *workload), (rival, *workload))
    (floor, _), _ = apart(rival, *workload, static)
    return report | {"ceiling": report["rival_seconds"] / floor}


def against_nest(n_inputs: int, seed: int) -> dict[str, Any]:
    """NEST's cells differ and its weights are bounded, so only speed is compared. Both draw inputs in the loop."""
    if not installed("nest"):
        return {"skipped": 'The rival needs NEST: pip install ".[bench]"'}
    return side_by_side(
        ("three_factor.ours", n_inputs, 1.0, False, seed), ("three_factor.nest", n_inputs), tolerance=None
    )
