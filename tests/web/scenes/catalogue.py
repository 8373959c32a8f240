"""A second backend on the same Vault, with a catalogue."""

from datetime import timedelta

from django.utils import timezone

from tests.catalogue.support import WITHOUT_CREDENTIAL, store
from tests.support import documents


def pages(portal, text):
    mount = {"server": "https://vault.example", "mount": "legacy"}
    portal.apply(
        "admin",
        documents.backend("listed", catalogue=WITHOUT_CREDENTIAL),
        documents.backend("legacy", vault=mount, revokedKeys=[{"key": "legacy/ftp"}]),
    )
    long_ago, soon = (timezone.now() + timedelta(days=days) for days in (-200, 9))
    keys = {
        "payments/prod/db": {"version": "7", "fields": ["password", text or "username"]},
        "payments/prod/gateway": {"changed_at": long_ago, "expires_at": soon},
        "payments/prod/fax": {"changed_at": long_ago, "deleted": True},
        "legacy/ftp": {"version": "", "changed_at": None, "described_at": None},
    }
    store(keys, "listed")
    return [
        ("keys", "admin", "/keys/"),
        ("unrotated-keys", "admin", "/keys/?report=unrotated"),
        ("listed-backend", "admin", "/backends/listed/"),
        ("revoking-backend", "admin", "/backends/legacy/"),
        ("portal-policy", "admin", "/backends/listed/catalogue/policy/"),
        ("key", "admin", "/keys/where/?backend=listed&key=payments/prod/db"),
        ("restore-key", "admin", "/keys/restore/?backend=legacy&key=legacy/ftp"),
    ]
