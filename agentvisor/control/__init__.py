"""Temporal: the workflow that holds a thread's pointer and runs its attempts, and the worker."""
