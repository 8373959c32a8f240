"""Thin views over the domain functions. No rule lives here."""
