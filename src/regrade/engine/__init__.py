"""Making runs and reading them."""
