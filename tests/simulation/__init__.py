"""The real log, workflow, supervisor and maintenance, on a simulated clock, store and delivery."""
