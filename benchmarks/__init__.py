"""The product beside its rivals. Run them with `python -m benchmarks [NAME] [--json]`."""
