"""The keys that sign exports and checkpoints. portal/evidence/keyring.py has the default."""

import os
import re

from django.core.exceptions import ImproperlyConfigured

SIGNING_KEYS = os.environ.get("PORTAL_SIGNING_KEY", "").strip()
if SIGNING_KEYS and not re.fullmatch(r"[-\w]{43}=?([,\s]+public:[-\w]{43})*", SIGNING_KEYS, re.A):
    raise ImproperlyConfigured(
        "PORTAL_SIGNING_KEY must be 32 bytes in URL-safe base64, then any retired keys as "
        "',public:KEY'. 'secret-portal audit rotate-key' prints such a value."
    )
