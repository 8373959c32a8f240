"""Who may use each route of the API, and the probes. tests/routes/table.py has the format."""

from tests.routes.table import (
    ADMIN,
    ANYONE,
    APPROVERS,
    AUTHOR,
    EDITORS,
    MEMBERS_OF_ANY_TENANT,
    OWNER,
    READERS,
    SIGNED_IN,
    STAFF,
    Access,
)
from tests.routes.world import SECRET
from tests.support import documents

FLEET_READERS = MEMBERS_OF_ANY_TENANT | STAFF
CLUSTER = {"name": "dev-1"}
TENANT = {"name": "payments"}
LIST = {"GET": Access(SIGNED_IN)}


def _digest(world):
    return {"digest": world.digest}


def _mapping(world):
    name, tenant = world.parameters["name"], world.parameters["tenant"]
    return documents.mapping(name, tenant, target={"name": SECRET})


def _fleet_routes(kind, name, document, removal_status=None):
    path = {"name": name}
    return {
        f"api:{kind}-list": LIST,
        f"api:{kind}-detail": {
            "GET": Access(FLEET_READERS, path),
            "PUT": Access(ADMIN, path, body=document(name, description="Edited")),
            "DELETE": Access(ADMIN, path, {"secret": "keep"}, status=removal_status),
        },
        f"api:{kind}-revisions": {"GET": Access(STAFF, path)},
        f"api:{kind}-revision": {"GET": Access(STAFF, path)},
        f"api:{kind}-rollback": {"POST": Access(ADMIN, path, body={"revision": 1})},
    }


def _environment(name, **spec):
    return documents.document("Environment", name, {"approvals": 0, **spec})


def _tenant_without_viewer(world):
    tenant = documents.tenant(world.parameters["name"])
    del tenant["spec"]["members"][0]
    return tenant


ACCESS = {
    "healthz": {"GET": Access(ANYONE)},
    "readyz": {"GET": Access(ANYONE)},
    "api-unknown": {"GET": Access(ANYONE, url="/api/v1/unknown/", status=404)},
    "api:schema": {"GET": Access(SIGNED_IN)},
    "api:apply": {"POST": Access(EDITORS, body=_mapping)},
    "api:change-list": LIST,
    "api:change-detail": {"GET": Access(READERS)},
    "api:change-approve": {"POST": Access(APPROVERS, body=_digest)},
    "api:change-reject": {"POST": Access(APPROVERS, body=_digest)},
    "api:change-withdraw": {"POST": Access(AUTHOR, body=_digest)},
    "api:change-comments": {
        "GET": Access(READERS),
        "POST": Access(EDITORS | ADMIN, body={"text": "Why?"}),
    },
    **_fleet_routes("environment", "dev", _environment, removal_status=409),
    **_fleet_routes("backend", "vault", documents.backend, removal_status=409),
    **_fleet_routes("cluster", "dev-1", documents.cluster),
    "api:cluster-pause": {"POST": Access(ADMIN, CLUSTER)},
    "api:cluster-resume": {"POST": Access(ADMIN, CLUSTER)},
    "api:cluster-refresh": {"POST": Access(ADMIN, CLUSTER)},
    "api:cluster-abandon": {"POST": Access(ADMIN, CLUSTER, status=409)},
    "api:tenant-list": LIST,
    "api:tenant-detail": {
        "GET": Access(READERS, TENANT),
        "PUT": Access(ADMIN | OWNER, TENANT, body=_tenant_without_viewer),
        "DELETE": Access(ADMIN, TENANT, {"secret": "keep"}),
    },
    "api:tenant-revisions": {"GET": Access(READERS, TENANT)},
    "api:tenant-revision": {"GET": Access(READERS, TENANT)},
    "api:tenant-rollback": {"POST": Access(ADMIN | OWNER, TENANT, body={"revision": 1})},
    "api:tenant-pause": {"POST": Access(ADMIN, TENANT)},
    "api:tenant-resume": {"POST": Access(ADMIN, TENANT)},
    "api:received-list": {"GET": Access(READERS, TENANT)},
    "api:tenant-mappings": {"GET": Access(READERS)},
    "api:mapping-list": LIST,
    "api:mapping-summaries": LIST,
    "api:mapping-detail": {
        "GET": Access(READERS),
        "PUT": Access(EDITORS, body=_mapping),
        "DELETE": Access(EDITORS),
    },
    "api:mapping-revisions": {"GET": Access(READERS)},
    "api:mapping-revision": {"GET": Access(READERS)},
    "api:mapping-rollback": {"POST": Access(EDITORS, body={"revision": 1})},
    "api:mapping-refresh": {"POST": Access(EDITORS | ADMIN)},
    "api:delivery-list": LIST,
    "api:delivery-detail": {"GET": Access(READERS), "DELETE": Access(ADMIN, status=409)},
    "api:delivery-history": {"GET": Access(READERS)},
    "api:delivery-refresh": {"POST": Access(EDITORS | ADMIN)},
    "api:delivery-overwrite": {"POST": Access(ADMIN, status=409)},
    "api:held-list": LIST,
    "api:held-detail": {"DELETE": Access(ADMIN)},
    "api:problem-list": LIST,
    "api:exposure-list": LIST,
    "api:installation": {"GET": Access(SIGNED_IN)},
    "api:installation-pause": {"POST": Access(ADMIN)},
    "api:installation-resume": {"POST": Access(ADMIN)},
}
