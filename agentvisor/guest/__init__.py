"""The guest function: a supervisor, and a fresh agent process for each attempt or query."""
