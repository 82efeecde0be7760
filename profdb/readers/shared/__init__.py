"""What every reader is given, what it returns, and the parts that several formats have in common."""
