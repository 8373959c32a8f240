"""What the inventory adds to the plan of a revocation."""

from portal.catalogue.uses import Key
from portal.documents.problems import Problem
from portal.inventory.queries import secrets_reading
from portal.mappings.secret_warnings import delete_commands


def warn_of_unmanaged(key: Key) -> list[Problem]:
    rows = {
        row.id: row for n in key.names for row in secrets_reading(key.actor, key.backend.name, n)
    }
    return [
        Problem(
            f"ExternalSecret {row}",
            "",
            "secret-stays",
            f"The Secret {row.namespace}/{row.secret_name} on {row.cluster.name} keeps {key.name}: "
            "the portal does not manage its ExternalSecret. "
            f"On {row.cluster.name}, run: "
            f"{delete_commands(row.namespace, row.secret_name, row.name)}",
        )
        for row in rows.values()
    ]
