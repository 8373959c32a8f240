"""The product's settings, on a throw-away data folder and with a quick password hash."""

import atexit
import os
import shutil
import tempfile

os.environ["PORTAL_DATA_DIR"] = _folder = tempfile.mkdtemp(prefix="portal-tests-")
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
for _name in (
    "BROKER_URL",
    "PORTAL_PUBLIC_URL",
    "PORTAL_SYNC_INTERVAL",
    "PORTAL_SMTP_URL",
    "PORTAL_MAIL_FROM",
):
    os.environ.pop(_name, None)
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

from portal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
