"""Libraries, errors with their fixes, and ticket keys: taking them from turns, and looking them up."""
