"""The `secret-portal` command."""
