"""Records as Markdown files that can be edited and read back."""
