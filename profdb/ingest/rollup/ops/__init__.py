"""Time, calls and costs by op."""
