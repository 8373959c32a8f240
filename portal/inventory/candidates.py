"""One live object as a mapping, or the reasons why it cannot be one."""

from dataclasses import dataclass
from typing import NoReturn

from portal.convert.eso import draft_eso
from portal.convert.stores import StoreFacts
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.platform import Route
from portal.documents.problems import InvalidDocuments, Problem
from portal.documents.rendering import render_spec
from portal.documents.specs import essence, spec_digest
from portal.inventory.findings import Assessor, place_of
from portal.inventory.models import Adoption, UnmanagedSecret
from portal.inventory.stores import Source
from portal.mappings.pins import Pin
from portal.policy.mappings import mapping_problems

OTHER_PORTAL = "Another portal"


@dataclass(frozen=True, slots=True)
class Reading:
    """An object as a worker has just read it. The manifest is never stored."""

    row: UnmanagedSecret  # Unsaved, and as fresh as the manifest.
    manifest: Json
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Candidate:
    place: Place
    document: MappingDocument  # For this one place, under the object's name.
    pin: Pin


def refuse(code: str, message: str, field: str = "") -> NoReturn:
    raise InvalidDocuments([Problem("", field, code, message)])


def candidate_for(reading: Reading, adoption: Adoption, assessor: Assessor) -> Candidate:
    """Raises InvalidDocuments, with the reasons."""
    row, place = reading.row, place_of(reading.row)
    if assessor.owner(row) != adoption.tenant.name:
        refuse("namespace-not-granted", "The tenant is no longer granted this namespace.")
    _check_keeper(reading, adoption)
    if not row.references:
        refuse("no-key", "It reads no key of a backend, and a mapping reads nothing else.")
    source = assessor.source(row, row.references[0])
    refusals = []
    for backend in _backends(source, place, adoption, assessor):
        try:
            return _through(backend, source, reading, adoption, assessor)
        except InvalidDocuments as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _check_keeper(reading: Reading, adoption: Adoption) -> None:
    keeper = reading.row.tracked_by
    if keeper == OTHER_PORTAL:
        refuse("other-portal", "Another installation of the portal owns it. Release it there.")
    if reading.manifest["metadata"].get("ownerReferences"):
        message = f"A {keeper} owns it, and would restore it. Delete that with --cascade=orphan."
        refuse("has-owner", message, "metadata.ownerReferences")
    if keeper and not adoption.confirms_tracked:
        message = f"{keeper} tracks it. Confirm that you are taking it away from {keeper}."
        refuse("confirmation-required", message)


def _backends(source: Source, place: Place, adoption: Adoption, assessor: Assessor) -> list[str]:
    granted = {grant.name for grant in assessor.estate.tenants[adoption.tenant.name].backends}
    choices = [adoption.backend] if adoption.backend else assessor.backends_behind(source, place)
    if usable := [name for name in choices if name in granted]:
        return usable
    message = (
        f"None of the tenant's backends is known to read what {source} reads. "
        "Choose a backend to move it to, or ask a platform admin for one."
    )
    refuse("unknown-store", message, "spec.secretStoreRef")


def _through(
    backend: str, source: Source, reading: Reading, adoption: Adoption, assessor: Assessor
) -> Candidate:
    row, place = reading.row, place_of(reading.row)
    route = assessor.estate.route(backend, place.environment)
    if not source.has_provider_of(route):
        message = f"{source} and the backend {backend} are of different providers."
        refuse("other-provider", message, "spec.secretStoreRef")
    if source.is_store_of(route) and not source.has_mount_of(route):
        message = f"The backend {backend} gives another mount or version than {source} has."
        refuse("other-mount", f"{message} Ask a platform admin.", "spec.secretStoreRef")

    target = Target(adoption.tenant.name, backend, place.environment, cluster=place.cluster)
    target = target.on(route)
    stores = {(source.kind, source.name, ""): facts} if (facts := _facts(source, route)) else {}
    document = draft_eso(_as_written(reading.manifest), target, stores).document(target)
    if problems := mapping_problems(assessor.estate, document, None, ""):
        raise InvalidDocuments(problems)
    pin = Pin(
        mapping=document.metadata.name,
        cluster=place.cluster,
        namespace=row.namespace,
        name=row.name,
        uid=row.uid,
        fingerprint=reading.fingerprint,
        generation=reading.manifest["metadata"].get("generation", 1),
        digest=spec_digest(render_spec(document, route, place)),
        tracked_by=row.tracked_by,
        former_store="" if source.is_store_of(route) else str(source),
        same_address=assessor.stores.reads_like(source, route, row.namespace),
    )
    return Candidate(place, document, pin)


def _as_written(manifest: Json) -> Json:
    """Leave out the defaults that the API server has filled in."""
    spec = essence(manifest["spec"])
    if "refreshInterval" in spec:
        spec["refreshInterval"] = manifest["spec"]["refreshInterval"]
    return manifest | {"spec": spec}


def _facts(source: Source, route: Route) -> StoreFacts | None:
    """Keys are read as the object's own store reads them."""
    if source.store is None or route.kv_mount is None:
        return None
    address = source.store.address
    return StoreFacts(route.provider, address["mount"] or None, address["version"])
