"""What stored runs say about a grader: calibration, comparison and drift."""
