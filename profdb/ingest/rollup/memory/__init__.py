"""Allocations, peaks, and what the memory is for."""
