"""The worker: it runs the workflows and their activities."""
