"""Who may see managed stores and backend policies."""

import uuid

from tests.routes.table import ADMIN, READERS, SIGNED_IN, STAFF, Access
from tests.stores.support import seen_store

MISSING = {"store_id": uuid.UUID(int=0)}
TENANT = {"name": "payments"}


def prepare(world):
    return {"store_id": seen_store(state="blocked", cause="drifted", divergence="edited").id}


ACCESS = {
    "web:stores": {"GET": Access(SIGNED_IN)},
    "web:tenant-stores": {"GET": Access(READERS, TENANT)},
    "web:tenant-policies": {"GET": Access(STAFF, TENANT)},
    "web:store-overwrite": {"POST": Access(ADMIN)},
    "api:store-list": {"GET": Access(SIGNED_IN)},
    "api:generator-list": {"GET": Access(SIGNED_IN)},
    "api:store-prerequisite-list": {"GET": Access(READERS, TENANT)},
    "api:tenant-policy-list": {"GET": Access(STAFF, TENANT)},
    "api:store-overwrite": {"POST": Access(ADMIN)},
}
