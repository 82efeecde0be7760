"""A window is a few steps under the profiler: when to take one, taking it, and its limits."""
