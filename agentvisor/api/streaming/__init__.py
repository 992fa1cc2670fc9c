"""Responses that last as long as a run, or are too large for Lambda."""
