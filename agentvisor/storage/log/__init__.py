"""A thread's log: committing to it, reading it, and folding it into packs."""
