"""The real stack, broken on purpose."""
