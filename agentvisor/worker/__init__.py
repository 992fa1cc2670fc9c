"""The worker, and the functions that run it. Its activities belong to the parts that it serves."""
