"""The inventory's objects in a mapping's way. The portal writes over none, so they are adopted."""

from collections import defaultdict

from portal.actors import Actor
from portal.documents.mapping import MappingDocument
from portal.documents.problems import Problem
from portal.inventory.queries import secrets_for
from portal.policy.estate import Estate
from portal.texts import some_of


class LiveObjects:
    def __init__(self, actor: Actor, estate: Estate, tenant: str) -> None:
        self.met: set[int] = set()  # Their ids in the inventory.
        self._estate = estate
        self._ids: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)  # Then by cluster.
        rows = secrets_for(actor, tenant=tenant).order_by()
        for namespace, name, cluster, row_id in rows.values_list(
            "namespace", "name", "cluster__name", "id"
        ):
            self._ids[namespace, name][cluster] = row_id

    def problems(self, document: MappingDocument) -> list[Problem]:
        name = document.external_secret_name
        found: dict[int, str] = {}
        for place in self._estate.reached(document):
            if row_id := self._ids.get((place.namespace, name), {}).get(place.cluster):
                found[row_id] = place.cluster
        if not found:
            return []
        self.met.update(found)
        message = (
            f"The ExternalSecret {name} is live on {some_of(found.values())}, and the portal "
            "writes over nothing that it does not own. Adopt it from the inventory, which keeps "
            "its Secret as it is."
        )
        return [Problem(str(document.ref), "metadata.name", "needs-adoption", message)]
