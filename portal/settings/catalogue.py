"""Settings of the workers that list backends."""

import os

# No default: whoever names a Vault server is sent this token, so it should be one made for that.
VAULT_JWT_FILE = os.environ.get("PORTAL_VAULT_JWT_FILE", "")
