"""The nouns that every other package shares, as frozen data."""
