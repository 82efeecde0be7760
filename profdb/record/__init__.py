"""Starting the user's command, watching it, and storing what its capture wrote."""
