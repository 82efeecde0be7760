"""The store: its layout, its manifest, commits and clean-up, over a backend."""
