"""Long-term memory on the bucket: items in namespaces. It needs no framework and no Temporal."""
