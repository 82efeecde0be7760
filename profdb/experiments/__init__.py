"""Comparisons that run the user's command themselves: `ab` and `bisect`."""
