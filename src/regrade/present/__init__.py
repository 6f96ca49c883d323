"""What people and other programs read: the terminal, exports and pages."""
