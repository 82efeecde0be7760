"""The statistics of diff, trend, changes and check. `docs/comparing.md` explains the method."""
