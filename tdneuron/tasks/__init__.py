"""Worlds that produce episodes, and their true values."""

from tdneuron.tasks.random_walk import RandomWalk

__all__ = ["RandomWalk"]
