"""The commands that work with threads, through a stack's API."""
