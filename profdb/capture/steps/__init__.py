"""Finding a job's steps, and noticing when they get slower."""
