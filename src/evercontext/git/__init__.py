"""What is asked of git, and the blocks placed in its hooks."""
