"""Runs background work other than passes, each job on a thread and under a lease."""
