"""Rival theories of dopamine. Pearce-Hall and average-reward TD are trace rules, in `rules/prediction.py`."""
