"""From paths to committed runs. Nothing here knows a file format."""
