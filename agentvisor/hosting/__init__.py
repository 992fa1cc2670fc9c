"""What an attempt uses while it runs. None of it needs Temporal."""
