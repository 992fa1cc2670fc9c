"""A thread as every caller uses it: open, read, commit, start a run, answer, copy, delete."""
