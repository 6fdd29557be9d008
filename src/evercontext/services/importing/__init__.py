"""Bringing in what happened before, or beside, the hooks."""
