"""The documents: their schemas, loading and rendering. Plain Python, with no Django."""
