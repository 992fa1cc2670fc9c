"""Carrying a paused graph on under other code than paused it."""
