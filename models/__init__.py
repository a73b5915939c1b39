"""Published and extended models, one a file, written on public names only."""
