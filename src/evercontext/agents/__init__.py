"""One adapter per coding agent: what it sends, and what it accepts back. Standard library only."""
