"""Fitting learning rules to the choices of people and animals."""
