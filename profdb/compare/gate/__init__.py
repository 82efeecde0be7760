"""What `check` holds a run against: baselines, budgets and rules."""
