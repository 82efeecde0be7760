"""Copies of the user's project, at a commit or as it is now, for a command to run in."""
