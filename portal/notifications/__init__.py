"""Messages to people and webhooks, through an outbox."""
