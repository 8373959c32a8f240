"""Lists names and versions in secret managers. Nothing here has a call that reads a value."""
