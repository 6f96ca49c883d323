"""The reviewed file: its schema, its loading and its expressions."""
