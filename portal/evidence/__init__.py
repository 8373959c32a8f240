"""Reports, signed exports and checkpoints of the audit log."""
