"""Each thread's log: blob stores, the format, deltas and folding. See `docs/format.md`."""
