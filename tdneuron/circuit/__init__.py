"""The Brian2 circuits. Start with `equations.py`, which holds the diagram."""
