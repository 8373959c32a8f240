"""Running an installation: its keys, backups, metrics and self-checks."""
