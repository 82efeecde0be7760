"""What is known of a run beside its profile: code, command, libraries, device and trackers."""
