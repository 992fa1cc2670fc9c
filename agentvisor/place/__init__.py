"""Threads in a folder or a bucket with no server: each keeps its pointer beside its log."""
