"""`ec doctor --fix`."""
