"""Each thread's log and the objects beside it. See `docs/internals/format.md`."""
