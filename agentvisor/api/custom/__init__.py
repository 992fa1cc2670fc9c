"""What a project adds to the API with `auth` and `http`."""
