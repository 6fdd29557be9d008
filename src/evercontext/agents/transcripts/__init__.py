"""What each agent wrote down of its past sessions, read as turns."""
