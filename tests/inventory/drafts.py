"""The worker's part of an adoption, on manifests that are made up in place of a cluster's."""

from portal.documents.problems import InvalidDocuments
from portal.inventory.adopting import conclude, mark_refused, request_adoption
from portal.inventory.candidates import Reading, candidate_for
from portal.inventory.findings import Assessor
from portal.inventory.models import Adoption
from portal.inventory.queries import adoption_for


def _manifest(row):
    (reference,) = row.references
    return {
        "apiVersion": "external-secrets.io/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": row.name, "namespace": row.namespace},
        "spec": {
            "secretStoreRef": {"kind": reference["kind"], "name": reference["store"]},
            "dataFrom": [{"extract": {"key": reference["key"]}}],
        },
    }


def read_waiting():
    for adoption in Adoption.objects.filter(state="reading"):
        _read(adoption)


def _read(adoption):
    items, assessor = list(adoption.items.all()), Assessor()
    candidates = []
    for item in items:
        try:
            reading = Reading(item.subject, _manifest(item.subject), "0")
            candidates.append(candidate_for(reading, adoption, assessor))
        except InvalidDocuments as refusal:
            mark_refused(item, refusal.problems)
    conclude(adoption, items, candidates, assessor.estate)


def drafted(portal, *rows, **options):
    editor = portal.actor("payments-editor")
    adoption = request_adoption(editor, [row.id for row in rows], **options)
    _read(adoption)
    return adoption_for(editor, adoption.id)
