"""The commands that operate a stack, on its bucket and Temporal directly."""
