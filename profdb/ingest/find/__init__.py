"""From the arguments of an ingest to runs, their files, the files' formats and the runs' settings."""
