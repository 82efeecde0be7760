"""The words and rules of the field. Nothing here reads or writes a file."""
