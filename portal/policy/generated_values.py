"""What keeps a generated value as it is, or fresh."""

from collections.abc import Iterator

from portal.documents.durations import seconds
from portal.documents.mapping import MappingSpec
from portal.documents.problems import Finding
from portal.documents.specs import is_periodic, refresh_seconds

# A token lasts 12 hours, so one failed refresh leaves time for the next.
_LONGEST_TOKEN_INTERVAL = "6h"


def generator_findings(spec: MappingSpec) -> Iterator[Finding]:
    target = spec.target
    expiring = [field for field, e in spec.generated() if e.generate and e.generate.ecr]
    if spec.generates_once:
        why = "Otherwise ESO makes a new value at a refresh, an edit or a repair."
        for field, is_safe, needed in (
            ("spec.refreshPolicy", spec.refresh_policy == "CreatedOnce", "CreatedOnce"),
            ("spec.target.creationPolicy", target.creation_policy == "Orphan", "Orphan"),
            ("spec.target.deletionPolicy", target.deletion_policy in (None, "Retain"), "Retain"),
            ("spec.target.immutable", target.immutable, "true"),
        ):
            if not is_safe:
                message = f"With a generated value this is {needed}: leave it out. {why}"
                yield field, "would-regenerate", message
        for field in expiring:
            message = "A token must be refreshed, and the other generated value must not be."
            yield field, "token-expires", f"{message} Give each a mapping of its own."
    elif expiring:
        rendered = spec.normalised()
        if not is_periodic(rendered) or refresh_seconds(rendered) > seconds(
            _LONGEST_TOKEN_INTERVAL
        ):
            yield (
                "spec.refreshInterval" if spec.refresh_interval else "spec.refreshPolicy",
                "token-expires",
                "An ECR token lasts 12 hours. Refresh it periodically, at an interval of at most "
                f"{_LONGEST_TOKEN_INTERVAL}.",
            )
        if target.immutable:
            message = "An ECR token lasts 12 hours, and an immutable Secret would keep the first."
            yield "spec.target.immutable", "token-expires", message


def generator_cautions(spec: MappingSpec) -> Iterator[Finding]:
    if not spec.generates_once:
        return
    yield (
        next(spec.generated())[0],
        "generated-in-each-place",
        "Each namespace of each cluster gets its own value, made there once. The portal never "
        "sees it, and a rebuilt cluster gets a new one.",
    )
    if spec.backends:
        yield (
            "spec.refreshPolicy",
            "keys-read-once",
            "Beside a generated value the backend's keys are read once, and a rotation never "
            "reaches this Secret. Give them a mapping of their own if they rotate.",
        )
