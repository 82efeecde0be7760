"""Noise, drift, and the tests of unchanged work and of waiting."""
