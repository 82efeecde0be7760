"""DuckDB over one state of the store: choosing runs, the views and reports, and their results."""
