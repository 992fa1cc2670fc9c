"""Work on threads that no run asks for: compaction, retention, verifying and rebuilding."""
