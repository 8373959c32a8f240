"""Who may read the inventory, adopt and release."""

import uuid

from portal.inventory.adopting import request_adoption
from portal.inventory.bulk import request_bulk_adoption
from tests.inventory.rows import unmanaged, unmanaged_store
from tests.routes.table import ADMIN, AUTHOR, EDITORS, READERS, SIGNED_IN, STAFF, Access, form

_ID = 4242
MISSING = {"secret_id": 987654321, "adoption_id": uuid.UUID(int=0), "bulk_id": uuid.UUID(int=0)}


def prepare(world):
    row = unmanaged("ledger-legacy", id=_ID)
    unmanaged_store("ledger-store", "payments")
    adoption = request_adoption(world.portal.actor("payments-editor"), [row.id])
    bulk = request_bulk_adoption(world.portal.actor("admin"), dry_run=True)
    return {"secret_id": row.id, "adoption_id": adoption.id, "bulk_id": bulk.id}


def _chosen(world):
    return {"object": world.parameters["secret_id"]}


def _mapping(world):
    return {"mapping": "{tenant}/{name}".format_map(world.parameters)}


ACCESS = {
    "api:unmanaged-secret-list": {"GET": Access(SIGNED_IN)},
    "api:unmanaged-secret-detail": {"GET": Access(READERS)},
    "api:unmanaged-store-list": {"GET": Access(SIGNED_IN)},
    "api:inventory-coverage": {"GET": Access(SIGNED_IN)},
    "api:adoption-list": {
        "GET": Access(SIGNED_IN),
        "POST": Access(EDITORS, body=lambda world: {"objects": [world.parameters["secret_id"]]}),
    },
    "api:adoption-detail": {"GET": Access(READERS)},
    "api:adoption-confirm": {"POST": Access(AUTHOR, body={"planDigest": "0"}, status=409)},
    "api:inventory-draft": {"GET": Access(ADMIN)},
    "api:bulk-adoption-list": {"GET": Access(SIGNED_IN), "POST": Access(ADMIN)},
    "api:bulk-adoption-detail": {"GET": Access(STAFF)},
    "api:bulk-adoption-confirm": {"POST": Access(ADMIN, status=409)},
    "web:inventory-draft": {"GET": Access(ADMIN)},
    "web:inventory-draft-propose": form(ADMIN),
    "web:adopt-all": form(ADMIN),
    "web:bulk-adoption": {"GET": Access(STAFF), "POST": Access(ADMIN, status=409)},
    "api:release": {"POST": Access(EDITORS, body={"mappings": ["ledger-db"]})},
    "web:inventory": {"GET": Access(SIGNED_IN)},
    "web:unmanaged-secret": {"GET": Access(READERS)},
    "web:unmanaged-stores": {"GET": Access(SIGNED_IN)},
    "web:adopt": {
        "GET": Access(EDITORS, query={"object": _ID}),
        "POST": Access(EDITORS, body=lambda world: _chosen(world) | {"action": "save"}),
    },
    "web:adoptions": {"GET": Access(SIGNED_IN)},
    "web:adoption": {"GET": Access(READERS)},
    "web:adoption-confirm": form(AUTHOR),
    "web:mapping-release": form(EDITORS),
    "web:mappings-release": {"GET": Access(SIGNED_IN), "POST": Access(EDITORS, body=_mapping)},
}
