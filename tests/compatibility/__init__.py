"""What users stored, and wrote, against a release keeps working."""
