"""Reaching Temporal and Lambda from outside a workflow."""
