"""Sharing records, and sessions if the user asks, through a branch on a git remote."""
