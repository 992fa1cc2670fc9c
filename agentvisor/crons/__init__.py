"""Crons: runs that start on a schedule. The bucket holds each one, and Temporal keeps its time."""
