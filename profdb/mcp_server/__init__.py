"""The store for coding agents, by the Model Context Protocol."""
