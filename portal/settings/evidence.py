"""The keys that sign exports and checkpoints. Without them, see portal/evidence/keyring.py."""

import os

SIGNING_KEYS = os.environ.get("PORTAL_SIGNING_KEY", "")
