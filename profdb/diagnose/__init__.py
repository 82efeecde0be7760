"""What holds one run back."""
