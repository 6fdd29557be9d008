"""Decisions that carry checks: running them on a diff, and accepting that they deny edits."""
