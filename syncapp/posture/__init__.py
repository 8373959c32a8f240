"""Checks clusters, and renews their tokens."""
