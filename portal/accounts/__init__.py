"""People, their roles in the installation, and their API tokens."""
