"""Bytes as they are stored: frames, records and pages. See `docs/internals/format.md`."""
