"""Documents that apply back unchanged."""

from dataclasses import dataclass, field

from portal.actors import Actor
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.diffs import to_yaml_stream
from portal.documents.fields import Ref
from portal.documents.kinds import PLATFORM_KINDS
from portal.documents.loading import EMPTY_LIST
from portal.mappings.queries import mappings_for
from portal.refusals import Forbidden
from portal.tenants.access import tenant_named


@dataclass
class Export:
    documents: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_for_apply: bool = False  # `apply` takes an empty list, and refuses an empty file.

    @property
    def yaml(self) -> str:
        comments = "".join(f"# {note}\n" for note in self.notes)
        is_empty = self.is_for_apply and not self.documents
        return comments + to_yaml_stream([EMPTY_LIST] if is_empty else self.documents)


def export_documents(actor: Actor, *, tenant: str = "", platform: bool = False) -> Export:
    """Return the parts that are named; or, with none named, all that the actor reads whole."""
    with log.attempt(actor, "export.documents") as entry:
        owner = tenant_named(actor, tenant).name if tenant else ""
        if platform and not actor.reads_everything:
            raise Forbidden("The platform's documents are for platform admins and auditors.")
        export = Export(is_for_apply=True)
        if platform or (actor.reads_everything and not tenant):
            for kind in PLATFORM_KINDS:
                records = kind.records_for(actor).filter(removed_at=None)
                export.documents += records.values_list("document", flat=True)
            export.notes.append("Credentials are left out. Applying this keeps the stored ones.")
        has_platform = bool(export.notes)
        if tenant or not platform:
            mappings = mappings_for(actor).filter(**({"tenant__name": owner} if owner else {}))
            export.documents += mappings.values_list("document", flat=True)
        entry.subject = Ref("Export", "documents", "" if platform else owner)
        entry.detail = {"documents": len(export.documents), "platform": has_platform}
        log.record_reading(actor, entry)
        return export
