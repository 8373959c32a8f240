"""Brings each cluster in line with the database, and records what it finds."""
