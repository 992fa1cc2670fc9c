"""What every agent that is not a graph stands on: named JSON values, saved as checkpoints."""
