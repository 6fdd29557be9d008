"""Records and rules, with no I/O. Standard library only."""
