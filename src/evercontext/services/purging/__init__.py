"""Erasing things for good: choosing them, their rows, and every copy on this machine."""
