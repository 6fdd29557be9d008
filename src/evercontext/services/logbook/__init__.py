"""`ec log`: reading the timeline, and writing to it where no hook does."""
