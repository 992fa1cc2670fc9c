"""Where a graph waits for a person, and what becomes of the answers."""
