"""The API as an HTTP server, which unlike a Python Lambda handler can stream."""
