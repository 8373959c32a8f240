"""Watches clusters, and asks for a pass over what has changed. It decides nothing itself."""
