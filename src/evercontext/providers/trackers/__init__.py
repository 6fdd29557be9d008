"""Ticket trackers, asked over HTTP. What they answer is someone else's text."""
