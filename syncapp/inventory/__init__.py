"""Reads what clusters hold besides the portal's own objects. Nothing here writes to one."""
