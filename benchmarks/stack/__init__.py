"""Benchmarks of a whole stack."""
