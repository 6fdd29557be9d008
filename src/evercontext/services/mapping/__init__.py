"""The map of a repository: what a newcomer would otherwise open a dozen files for."""
