"""What the benchmarks share: servers, meters and reports."""
