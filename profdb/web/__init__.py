"""The page: its content, templates and scripts, and its server."""
