"""Reading one file and rolling it up, here or on a worker."""
