"""The real clients, unchanged, against a stack on a real S3 server."""
