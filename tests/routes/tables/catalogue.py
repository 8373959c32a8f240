"""Who may read catalogues, and act on a key."""

from tests.catalogue.support import catalogued
from tests.routes.table import (
    ADMIN,
    EDITORS,
    MEMBERS_OF_ANY_TENANT,
    OTHER_OWNER,
    READERS,
    SIGNED_IN,
    STAFF,
    Access,
)
from tests.support import documents

USERS = MEMBERS_OF_ANY_TENANT | STAFF
REFRESHERS = EDITORS | OTHER_OWNER | ADMIN
BACKEND = {"name": "vault"}
# An answer repeats the key that was asked for, so this one holds no private word.
KEY = {"key": "shared/db"}
PAGE = KEY | {"backend": "vault"}


def prepare(world):
    granted = [{"name": "vault", "prefixes": ["shared/"], "shared": True}]
    for name in ("payments", "search"):
        tenant = documents.tenant(name)
        tenant["spec"]["backends"] += granted
        world.portal.apply("admin", tenant)
    world.portal.commit(documents.mapping("ledger-shared", key=KEY["key"]))
    catalogued(world.portal, {"shared/db": {}, "payments/dev/db": {"fields": ["ledger"]}})
    return {}


ACCESS = {
    "api:key-list": {"GET": Access(SIGNED_IN)},
    "api:catalogue": {"GET": Access(USERS, BACKEND)},
    "api:catalogue-refresh": {"POST": Access(REFRESHERS, BACKEND)},
    "api:catalogue-policy": {"GET": Access(STAFF, BACKEND)},
    "api:key-detail": {"GET": Access(USERS, BACKEND, KEY)},
    "api:key-uses": {"GET": Access(USERS, BACKEND, KEY)},
    "api:key-describe": {"POST": Access(REFRESHERS, BACKEND, KEY)},
    "api:key-refresh": {"POST": Access(REFRESHERS, BACKEND, KEY)},
    "api:key-revoke": {"POST": Access(ADMIN, BACKEND, KEY)},
    "api:key-restore": {"POST": Access(ADMIN, BACKEND, KEY)},
    "web:keys": {"GET": Access(SIGNED_IN)},
    "web:key": {"GET": Access(USERS, query=PAGE)},
    "web:key-refresh": {"POST": Access(REFRESHERS, query=PAGE)},
    "web:key-describe": {"POST": Access(REFRESHERS, query=PAGE)},
    "web:key-revoke": dict.fromkeys(("GET", "POST"), Access(ADMIN, query=PAGE)),
    "web:key-restore": dict.fromkeys(("GET", "POST"), Access(ADMIN, query=PAGE)),
    "web:key-suggestions": {"GET": Access(READERS, query={"spec.backend": "vault"})},
    "web:catalogue-refresh": {"POST": Access(REFRESHERS, BACKEND)},
    "web:catalogue-policy": {"GET": Access(STAFF, BACKEND)},
}
