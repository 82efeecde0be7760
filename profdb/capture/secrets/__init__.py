"""The one rule that keeps secrets out of tags, lines of code and messages."""
