"""The SecretStores that the portal keeps: written before their ExternalSecrets, removed after."""
