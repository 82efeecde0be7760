"""A comparison in words and rows."""
