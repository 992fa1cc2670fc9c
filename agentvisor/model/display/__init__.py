"""Turning what users and agents hold into what can be shown."""
