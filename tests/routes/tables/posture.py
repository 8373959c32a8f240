"""Who may register a cluster, read its posture, and see what its admin applies."""

from tests.clusters.support import kubeconfig, observe_posture
from tests.routes.table import ADMIN, MEMBERS_OF_ANY_TENANT, SIGNED_IN, STAFF, Access, form

DEV = {"name": "dev-1"}
SEES_DEV = MEMBERS_OF_ANY_TENANT | STAFF
NEW = {
    "name": "dev-2",
    "environment": "dev",
    "server": "https://127.0.0.1:1/dev-2",
    "token": "token-of-dev-2",
}

ACCESS = {
    "api:new-cluster-roles": {"GET": Access(STAFF)},
    "api:posture-list": {"GET": Access(SIGNED_IN)},
    "api:cluster-kubeconfig": {"POST": Access(ADMIN, DEV, body=kubeconfig())},
    "api:cluster-posture": {"GET": Access(SEES_DEV, DEV)},
    "api:cluster-check": {"POST": Access(ADMIN, DEV)},
    "api:cluster-roles": {"GET": Access(STAFF, DEV)},
    "api:cluster-admission-policy": {"GET": Access(STAFF, DEV)},
    "web:cluster-register": {"GET": Access(ADMIN)},
    "web:cluster-connect": form(ADMIN, body=NEW),
    "web:posture": {"GET": Access(SIGNED_IN)},
    "web:cluster-posture": {"GET": Access(SEES_DEV, DEV)},
    "web:cluster-check": {"POST": Access(ADMIN, DEV)},
    "web:cluster-access": {"GET": Access(STAFF, DEV)},
}


def prepare(world):
    instance = {"namespace": "payments", "name": "ledger-operator", "scope": "payments"}
    observe_posture("dev-1", instances=[instance], searched=["payments"])
    return {}
