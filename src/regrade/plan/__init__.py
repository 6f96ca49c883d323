"""From a case to its requests. Pure: no clock, disk or network."""
