"""A small Lambda: the Invoke API in front, sandbox processes on the Runtime API behind."""
