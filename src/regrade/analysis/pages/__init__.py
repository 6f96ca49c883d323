"""What the report draws, and the order of the review queue."""
