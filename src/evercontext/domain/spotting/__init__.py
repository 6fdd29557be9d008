"""Spotting decisions in text, by rule: in prose, commit messages, rule files and comments. English only."""
