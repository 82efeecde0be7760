"""Bytes and text: opening and unpacking sources, and keeping what is large in temporary files."""
