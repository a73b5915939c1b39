"""Run the product beside each rival on one core, check that they agree, and print the ratio and peak memory."""

import argparse
import importlib
import json
import sys
from typing import Any

# Each name's function, and its arguments before the seed.
BENCHMARKS: dict[str, tuple[Any, ...]] = {
    "neuron-19": ("sweeps.run", "neuron", 19, 100),
    "neuron-1000": ("sweeps.run", "neuron", 1000, 5),
    "table-19": ("sweeps.run", "table", 19, 100),
    "table-1000": ("sweeps.run", "table", 1000, 5),
    "own-rule-table": ("sweeps.own_rule", "table"),
    "own-rule-neuron": ("sweeps.own_rule", "neuron"),
    "three-factor": ("three_factor.against_brian2", 1000, 0.1),
    "three-factor-poisson-groups": ("three_factor.with_poisson_groups",),
    "three-factor-bounded": ("three_factor.with_bounds",),
    "three-factor-1ms": ("three_factor.against_brian2", 1000, 1.0),
    "three-factor-nest": ("three_factor.against_nest", 1000),
    "three-factor-million": ("three_factor.against_brian2", 10_000, 0.1),
    "three-factor-million-1ms": ("three_factor.against_brian2", 10_000, 1.0),
    "three-factor-million-nest": ("three_factor.against_nest", 10_000),
    "control-small": ("control.run", 8),
    "control-large": ("control.run", 30),
    "closed-loop-10": ("closed_loop.run", 10),
    "closed-loop-30": ("closed_loop.run", 30),
    "stream-value": ("streams.against_ratinabox", 100, False),
    "stream-successor-100": ("streams.against_ratinabox", 100, True),
    "stream-successor-400": ("streams.against_ratinabox", 400, True),
    "stream-table-value": ("streams.against_numpy", 100, False),
    "stream-table-successor-100": ("streams.against_numpy", 100, True),
    "stream-table-successor-400": ("streams.against_numpy", 400, True),
    "stream-hour": ("streams.hour",),
    "lab": ("lab.run",),
    "fit-days": ("fit_days.run",),
    "theory-recovery": ("theory_recovery.run", 20),
    "fit-validity": ("fit_validity.run", 40),
    "choices": ("choices.speed",),
    "choice-recovery": ("choices.recovery", 20, 40),
    "scaling": ("features.scaling",),
    "features": ("features.run",),
}


def run(name: str, seed: int) -> dict[str, Any]:
    function, *arguments = BENCHMARKS[name]
    module, _, attribute = function.partition(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), attribute)(*arguments, seed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    reports = {}
    for name in [options.name] if options.name else BENCHMARKS:
        reports[name] = run(name, options.seed)
        if not options.json:
            print(name)
            for key, value in reports[name].items():
                print(f"  {key:<59} {value:{'.3g' if isinstance(value, float) else ''}}", flush=True)
    if options.json:
        print(json.dumps(reports[options.name] if options.name else reports, indent=2))
    if differing := [name for name, report in reports.items() if report.get("agree") is False]:
        sys.exit(f"The two sides disagree in {', '.join(differing)}.")


if __name__ == "__main__":
    main()
