"""Series of runs, and where they shift."""
