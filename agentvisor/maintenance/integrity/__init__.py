"""Finding what is lost or damaged, and rebuilding from the bucket."""
