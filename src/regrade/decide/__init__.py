"""From answers to a verdict. Pure: no clock, disk or network."""
