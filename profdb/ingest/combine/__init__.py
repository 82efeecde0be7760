"""From the results for a run's files to the run's tables and its record."""
