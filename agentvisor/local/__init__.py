"""The one-machine stack: the handlers that AWS runs, over a Temporal dev server and a folder."""
