"""Stores each set of references once, however many Secrets get it."""

from collections import defaultdict
from collections.abc import Iterable

from portal.documents.canonical import digest_of
from portal.mappings.models import KeyReference, ReferenceSet
from portal.mappings.references import Reference, References, parts_by_pattern, prefix_of
from portal.records import batches


def load_sets(digests: Iterable[str]) -> dict[str, References]:
    found: dict[str, list[Reference]] = defaultdict(list)
    for batch in batches(set(digests)):
        rows = KeyReference.objects.filter(reference_set__in=batch)
        for digest, pattern, parts in rows.values_list("reference_set", "pattern", "parts"):
            found[digest] += (Reference(pattern, *part) for part in parts)
    return {digest: frozenset(references) for digest, references in found.items()}


def store_sets(sets: Iterable[References]) -> dict[References, str]:
    """Return each set's digest. The caller has a transaction."""
    digests = {references: digest_of(sorted(references)) for references in set(sets)}
    by_digest = {digest: references for references, digest in digests.items()}
    # Two tenants that share a key can bring one set at once. The second waits, and then finds it.
    for batch in batches(sorted(by_digest), 1000):
        ReferenceSet.objects.bulk_create(map(ReferenceSet, batch), ignore_conflicts=True)
    new = {
        digest: by_digest[digest]
        for batch in batches(by_digest)
        for digest in ReferenceSet.objects.filter(digest__in=batch, keys=None).values_list(
            "pk", flat=True
        )
    }
    KeyReference.objects.bulk_create(
        (
            KeyReference(reference_set_id=digest, pattern=key, prefix=prefix_of(key), parts=parts)
            for digest, references in new.items()
            for key, parts in parts_by_pattern(references).items()
        ),
        batch_size=1000,
    )
    return digests
