"""Faults at random against a real stack, and a checker that trusts none of it: `make chaos`."""
