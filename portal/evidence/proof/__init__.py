"""Signing and verifying, in plain Python: a reviewer runs this without a portal."""
