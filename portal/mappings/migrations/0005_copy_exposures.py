"""Fills the record of contents from 0.2.0's rows, which name keys but no field or version.

Those come from the mappings' revisions, and the time at which one left from the deliveries' states.
"""

import re
from collections import defaultdict
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from django.db import migrations

from portal.documents.canonical import digest_of

REPLACING = ("Owner", "Orphan")
IBM_WHOLE = re.compile("(?:.*/)?(?:arbitrary|iam_credentials|service_credentials)/[^/]*|[^/]*")


class Span(NamedTuple):
    valid_from: Any
    authorised_by: Any
    valid_to: Any
    ended_by: Any
    retained_copy: bool


class Revision:
    def __init__(self, row: Any) -> None:
        spec, name = row.document["spec"], row.document["metadata"]["name"]
        target = spec.get("target", {})
        self.number, self.time, self.change_id = row.number, row.created_at, row.change_id
        self.secret_name = target.get("name") or spec.get("externalSecretName") or name
        self.policy = target.get("creationPolicy") or "Owner"
        self.immutable = bool(target.get("immutable"))
        self.references = set()
        for entry in (*spec.get("data", ()), *spec.get("dataFrom", ())):
            if ref := entry.get("remoteRef") or entry.get("extract"):
                field, version = ref.get("property") or "*", ref.get("version") or "latest"
                field += " (metadata)" * (ref.get("metadataPolicy") == "Fetch")
                is_newest = re.fullmatch("0+|AWSCURRENT", version)
                self.references.add((ref["key"], field, "latest" if is_newest else version))
            else:
                self.references.add((entry["find"]["path"] + "*", "*", "latest"))

    def by_key(self, delivery: Any) -> dict[str, set[tuple[str, str, str]]]:
        found = defaultdict(set)
        for key, field, version in self.references:
            pattern = key.replace(
                "${environment}", delivery.cluster.document["spec"]["environment"]
            )
            key = pattern.replace("${cluster}", delivery.cluster.name)
            found[key.replace("${namespace}", delivery.namespace)].add((pattern, field, version))
        return found


def spans_of(row: Any, history: list[Any], syncs: list[Any]) -> dict[Any, Span]:
    """Split one key's row by field and version."""
    whole = Span(row.valid_from, row.authorised_by, row.valid_to, row.ended_by, row.retained_copy)
    started = max((r.number for r, _ in history if r.time <= row.valid_from), default=0)
    spans: dict[Any, Span] = {}
    for revision, by_key in history:
        is_during = revision.number >= started and (
            not row.valid_to or revision.time < row.valid_to
        )
        read = by_key.get(row.key)
        if not (is_during and read and revision.secret_name == row.secret_name):
            continue
        since = {"valid_from": revision.time, "authorised_by": revision.change_id} if spans else {}
        for reference, span in spans.items():
            if reference in read:
                spans[reference] = Span(*span[:2], *whole[2:])
            elif span[2:] == whole[2:]:
                time = next((t for number, t in syncs if number >= revision.number), None)
                span = span._replace(ended_by=revision.change_id)
                if time and (not row.valid_to or time < row.valid_to):
                    span = span._replace(
                        valid_to=time, retained_copy=revision.policy not in REPLACING
                    )
                spans[reference] = span
        spans |= {reference: whole._replace(**since) for reference in read - spans.keys()}
    return spans or {(row.key, "*", "latest"): whole}


def as_eso_reads(reference: tuple[str, str, str], provider: str) -> tuple[str, str, str]:
    key, field, version = reference
    if key.endswith("*") and provider in ("azure-key-vault", "other"):
        return "*", field, version
    if provider == "ibm-secrets-manager" and IBM_WHOLE.fullmatch(key):
        return key, "*", version
    return reference


def frozen_at(delivery: Any, rows: list[Any], revisions: list[Revision]) -> Any:
    """Return when an edit made an existing Secret immutable. 0.2.0 took that edit for written."""
    start = min(row.valid_from for row in rows if row.secret_name == delivery.secret_name)
    before = None
    for revision in revisions:
        if revision.secret_name != delivery.secret_name:
            before = None
            continue
        if before and revision.immutable and not before.immutable and revision.time > start:
            return revision.time if revision.references != before.references else None
        before = revision
    return None


def ownership_of(delivery: Any, names: set[str]) -> dict[str, str]:
    if not delivery.uid:
        return {}
    policy = delivery.spec.get("target", {}).get("creationPolicy", "Owner")
    if policy != "Owner" or delivery.synced_policy not in ("", "Owner"):
        return dict.fromkeys(names, "unowned")
    is_settled = delivery.synced_policy and len(names) == 1
    return {
        name: "owned" if is_settled and name in delivery.owned_secrets else "owned-if-written"
        for name in names
    }


class Copier:
    def __init__(self, apps: Any) -> None:
        self.model: Any = partial(apps.get_model, "mappings")
        self.providers = {
            backend.id: backend.document["spec"]["provider"]
            for backend in apps.get_model("fleet", "Backend").objects.all()
        }
        revisions = apps.get_model("changes", "Revision").objects.order_by("number")
        self.revisions = lru_cache(256)(
            lambda mapping_id: [
                Revision(row) for row in revisions.filter(record_id=mapping_id) if row.document
            ]
        )
        self.digests: dict[frozenset[Any], str] = {}

    def syncs(self, ids: Any) -> dict[int, list[Any]]:
        found = defaultdict(list)
        rows = self.model("Transition").objects.filter(delivery_id__in=ids, state="synced")
        for delivery_id, *sync in rows.order_by("id").values_list("delivery", "revision", "time"):
            found[delivery_id].append(sync)
        return found

    def digest(self, references: frozenset[Any]) -> str:
        if references not in self.digests:
            digest = self.digests[references] = digest_of(sorted(references))
            self.model("ReferenceSet").objects.create(digest=digest)
            self.model("KeyReference").objects.bulk_create(
                self.model("KeyReference")(
                    reference_set_id=digest,
                    pattern=key,
                    prefix=key.partition("$")[0].removesuffix("*"),
                    parts=[list(part[1:]) for part in parts],
                )
                for key, parts in groupby(sorted(references), lambda reference: reference[0])
            )
        return self.digests[references]

    def copy(self) -> None:
        deliveries = self.model("Delivery").objects
        ids = list(deliveries.order_by("id").values_list("id", flat=True))
        for start in range(0, len(ids), 200):
            batch = ids[start : start + 200]
            rows, syncs = defaultdict(list), self.syncs(batch)
            for row in self.model("LegacyExposure").objects.filter(delivery_id__in=batch):
                rows[row.delivery_id].append(row)
            exposed = list(
                deliveries.filter(id__in=rows).prefetch_related("cluster").order_by("id")
            )
            self.model("SecretContent").objects.bulk_create(
                content for d in exposed for content in self.contents(d, rows[d.id], syncs[d.id])
            )
            deliveries.bulk_update(exposed, ["ownership", "confirmed_secret", "confirmed_content"])

    def contents(self, delivery: Any, rows: list[Any], syncs: list[Any]) -> Any:
        revisions = [
            r for r in self.revisions(delivery.mapping_id) if r.number <= delivery.revision
        ]
        history = [(revision, revision.by_key(delivery)) for revision in revisions]
        last = [
            r
            for r in rows
            if r.secret_name == delivery.secret_name and r.valid_to == delivery.ended_at
        ]
        frozen = frozen_at(delivery, rows, revisions) if last else None
        grouped = defaultdict(set)
        for row in sorted(rows, key=lambda row: row.id):
            for reference, span in spans_of(row, history, syncs).items():
                was_frozen_in = (
                    frozen and span.valid_to and span.valid_from < frozen <= span.valid_to
                )
                if was_frozen_in and row.secret_name == delivery.secret_name:
                    span = span._replace(
                        valid_to=last[0].valid_to, retained_copy=last[0].retained_copy
                    )
                ends = (row.secret_name, row.backend_id, row.key_space)
                grouped[ends, span].add(as_eso_reads(reference, self.providers[row.backend_id]))

        names = {ends[0] for ends, span in grouped if span.valid_to == delivery.ended_at}
        delivery.ownership = ownership_of(delivery, names)
        name, _, content = delivery.frozen_secret.partition("/")
        delivery.confirmed_secret, delivery.confirmed_content = name, "" if frozen else content
        for ((secret_name, backend_id, key_space), span), references in grouped.items():
            gone_at = None if span.retained_copy else span.valid_to
            fate = "deleted" if gone_at == delivery.ended_at else "replaced"
            yield self.model("SecretContent")(
                cluster_id=delivery.cluster_id,
                namespace=delivery.namespace,
                secret_name=secret_name,
                delivery_id=delivery.id,
                backend_id=backend_id,
                key_space=key_space,
                references_id=self.digest(frozenset(references)),
                gone_at=gone_at,
                fate=fate if gone_at else "",
                **span._asdict(),
            )

    def end_replaced_copies(self) -> None:
        """0.2.0 went on listing a copy after a later delivery had written over its Secret."""
        contents = self.model("SecretContent").objects
        for copy in list(contents.filter(retained_copy=True)):
            secret = {n: getattr(copy, n) for n in ("cluster_id", "namespace", "secret_name")}
            mappings = dict(contents.filter(**secret).values_list("delivery", "delivery__mapping"))
            writes = [
                time
                for delivery_id, syncs in self.syncs(mappings).items()
                for number, time in syncs
                for r in self.revisions(mappings[delivery_id])
                if (r.number, r.secret_name, r.immutable) == (number, copy.secret_name, False)
                and r.policy in REPLACING
                and time > copy.valid_to
            ]
            if writes:
                ending = {"retained_copy": False, "gone_at": min(writes), "fate": "replaced"}
                contents.filter(id=copy.id).update(**ending)


def copy_exposures(apps: Any, editor: Any) -> None:
    copier = Copier(apps)
    copier.copy()
    copier.end_replaced_copies()
    # Only a revocation edits a backend and ends deliveries by name in one change.
    edits = apps.get_model("changes", "Revision").objects.filter(kind="Backend")
    for change_id, removals in edits.values_list("change_id", "change__removals"):
        if any(removal["kind"] == "Delivery" for removal in removals):
            copier.model("Removal").objects.filter(change_id=change_id).update(is_revocation=True)


class Migration(migrations.Migration):
    dependencies = [("changes", "0005_find_break_glass"), ("mappings", "0004_secret_contents")]

    operations = [migrations.RunPython(copy_exposures)]
