"""Who may convert and export."""

import json

from tests.routes.table import EDITORS, MEMBERS_OF_ANY_TENANT, SIGNED_IN, STAFF, Access
from tests.support.documents import mapping

TARGET = {"backend": "vault", "environment": "dev"}
ON_THE_CLUSTER = Access(MEMBERS_OF_ANY_TENANT | STAFF, query={"cluster": "dev-1"})


def _tenant(world):
    return world.parameters["tenant"]


def _documents(world):
    return {"documents": json.dumps(mapping("imported", _tenant(world)))}


ACCESS = {
    "api:convert": {"POST": Access(EDITORS, query=TARGET)},
    "api:export-documents": {"GET": Access(SIGNED_IN)},
    "api:export-manifests": {"GET": ON_THE_CLUSTER},
    "web:convert": {
        "GET": Access(SIGNED_IN),
        "POST": Access(EDITORS, body=lambda world: TARGET | {"tenant": _tenant(world)}),
    },
    "web:convert-propose": {"GET": Access(SIGNED_IN), "POST": Access(EDITORS, body=_documents)},
    "web:export": {"GET": Access(SIGNED_IN)},
    "web:export-documents": {"GET": Access(SIGNED_IN)},
    "web:export-manifests": {"GET": ON_THE_CLUSTER},
}
