"""How sessions, turns, commits, files and records are tied together. It is derived from the tables at each call."""
