"""Benchmarks of the checkpointer, against other savers."""
