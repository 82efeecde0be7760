"""The timeline: `scene` decides which steps to show, `examples` where to look, and `bars` what is visible there."""
