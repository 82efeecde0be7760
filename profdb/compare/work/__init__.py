"""Comparing what ran, which is exact, and pricing it by time, which is noisy."""
