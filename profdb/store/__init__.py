"""The store on disk: its layout, its manifest, commits and clean-up, and DuckDB over it."""
