"""The one way to write: propose, approve, commit."""
