"""Pairing the work of two runs, and pricing what differs."""
