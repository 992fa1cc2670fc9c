"""The agent process: the only part of a guest that imports the user's code."""
