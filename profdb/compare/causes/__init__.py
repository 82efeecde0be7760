"""One module for each kind of cause."""
