"""Benchmarks. Each sets profdb beside a peer or beside itself, as a ratio in one run."""
