"""What happens to a thread while it waits: timers, events, notices, and the list of questions."""
