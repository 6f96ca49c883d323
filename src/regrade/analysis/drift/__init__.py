"""A series of runs against the first."""
