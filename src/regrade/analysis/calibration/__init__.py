"""A run against its labels: how far to trust it, and the policy that fits them."""
