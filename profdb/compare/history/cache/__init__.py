"""What a history needs of each run. Ingest works it out for batches of runs, so that few files are opened."""
