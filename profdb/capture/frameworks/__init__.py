"""Each framework's hooks and profiler. A module here is imported only after its framework is."""
