"""Fitting a theory to recordings. Start at `ladder.py`."""
