"""Intervals, tests and fitting, on plain arrays. Pure: no clock, disk or network."""
