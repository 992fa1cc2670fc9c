"""Who gets in, what a checkpoint may load, and what the logs give away."""
