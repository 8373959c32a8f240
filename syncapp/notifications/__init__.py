"""Sends the outbox: mail, and webhooks."""
