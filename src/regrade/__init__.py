"""A fast batch grader: cases in, verdicts and a hashed audit log out."""
