"""Which line of the user's own code runs when, and what that line says."""
