"""Values as deltas: extents of a heap that all of a thread's checkpoints share."""
