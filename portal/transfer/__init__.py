"""Bringing mappings in from other tools, and taking everything out again."""
