"""The activities of the workflows that serve threads."""
