"""Who has written what in an object, by the entries of its `managedFields`."""

from portal.documents.canonical import Json


def managers_of(metadata: Json) -> list[Json]:
    """Leave out those that wrote only a subresource, as ESO writes the status."""
    return [entry for entry in metadata.get("managedFields") or () if not entry.get("subresource")]


def name_of(manager: Json) -> str:
    """Any writer chooses its own name, so it is cut short and escaped."""
    return ascii(manager.get("manager", "unnamed")[:128])[1:-1]


def metadata_of(manager: Json) -> Json:
    fields: Json = (manager.get("fieldsV1") or {}).get("f:metadata", {})
    return fields


def annotations_of(manager: Json) -> Json:
    fields: Json = metadata_of(manager).get("f:annotations", {})
    return fields
