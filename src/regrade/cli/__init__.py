"""The commands. They parse and print; the work is in the public Python calls."""
