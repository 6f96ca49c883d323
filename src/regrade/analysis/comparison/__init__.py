"""Two runs, case by case: what changed, and because of what."""
