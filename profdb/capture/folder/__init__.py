"""What a capture writes: its results, and the notes by which its processes tell each other how far they are."""
