"""The rules for a managed SecretStore: written before its ExternalSecrets, and removed after."""
