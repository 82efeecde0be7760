"""Deciding which of a run's files must be read."""
