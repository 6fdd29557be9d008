"""Assessments of changes, the feedback on them, and the lessons that come of it."""
