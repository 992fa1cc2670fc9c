"""The code that Temporal replays, which is therefore deterministic and does no I/O."""
