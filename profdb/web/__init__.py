"""The page: its content, templates and scripts."""
