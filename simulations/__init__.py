"""One script a figure. Run one with `python -m simulations.NAME`."""
