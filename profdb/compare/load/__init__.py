"""Runs as units of work, with their times."""
