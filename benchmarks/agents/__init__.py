"""Hosted agents with the imports, conversations and storage latency that real ones have."""
