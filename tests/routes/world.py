"""What the routes are tried on."""

import uuid
from dataclasses import dataclass, replace

from portal.accounts.tokens import create_token
from portal.changes import reviewing
from portal.mappings.models import Delivery
from tests.api.observations import held_object
from tests.support.documents import mapping
from tests.support.fixtures_portal import SYSTEM, Portal

MAPPING = "ledger-db"
SECRET = "ledger-credentials"
# The tenant's name also starts its users' names, its namespaces and its keys.
PRIVATE_WORDS = ("payments", "ledger")

_NO_UUID = uuid.UUID(int=0)
_MISSING = {
    "tenant": "nowhere",
    "change_id": _NO_UUID,
    "delivery_id": 987654321,
    "held_id": _NO_UUID,
    "token_id": _NO_UUID,
    "username": "nobody",
    "sequence": 987654321,
}


@dataclass(frozen=True)
class World:
    portal: Portal
    parameters: dict
    digest: str  # Of the pending change.
    missing: dict

    def with_parameters(self, parameters):
        return replace(self, parameters=self.parameters | parameters)

    def without_the_tenant(self):
        """Return parameters that name nothing where these name something private."""
        is_the_tenant = self.parameters["name"] == "payments"
        return self.with_parameters(self.missing | ({"name": "nowhere"} if is_the_tenant else {}))


def build_world(portal, missing=()):
    portal.commit(mapping(MAPPING, to=["dev", "prod"], target={"name": SECRET}))
    portal.commit(mapping("index", "search"))
    change = portal.apply("payments-editor", mapping("ledger-cache", to=["prod"]))
    reviewing.comment(portal.actor("payments-editor"), change.id, "For the ledger")
    parameters = {
        "tenant": "payments",
        "name": MAPPING,
        "number": 1,
        "change_id": change.id,
        "delivery_id": Delivery.objects.get(mapping__name=MAPPING, cluster__name="dev-1").id,
        "held_id": held_object("ledger-old").id,
        "token_id": create_token(SYSTEM, "payments-editor", label="ledger")[0].id,
        "username": "payments-editor",
        "sequence": portal.events(action="mapping.create", tenant="payments")[0]["sequence"],
    }
    return World(portal, parameters, change.digest, _MISSING | dict(missing))
