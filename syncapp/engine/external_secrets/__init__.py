"""The rules for a delivery and its ExternalSecret."""
