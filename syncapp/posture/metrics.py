"""Reads from an API server's metrics whether it encrypts Secrets."""

import re

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from portal.posture.facts import Encryption

_TRANSFORMATIONS = "apiserver_storage_transformation_operations_total"
_STORED = ("apiserver_storage_objects", "apiserver_resource_objects")
_REQUESTS = "apiserver_request_total"
_ENCRYPTED = re.compile(r"k8s:enc:([a-z0-9]{1,20}):")
_PLAIN = ("", "identity")


def encryption_in(metrics: str) -> Encryption | None:
    """The counters start with the process, so a server that has met no Secret proves nothing."""
    samples = _samples(metrics)
    transformations = [s.labels for s in samples if s.name == _TRANSFORMATIONS]
    if any("resource" not in labels for labels in transformations):
        return None  # An older server, which does not say what it encrypts.
    of_secrets = [labels for labels in transformations if labels["resource"] == "secrets"]
    if not of_secrets:
        has_secrets = any(map(_shows_a_secret, samples))
        return Encryption(enabled=False, source="metrics") if has_secrets else None

    writes = [labels for labels in of_secrets if labels.get("transformation_type") == "to_storage"]
    prefixes = {labels.get("transformer_prefix", "") for labels in writes or of_secrets}
    providers = sorted(found[1] for found in map(_ENCRYPTED.match, prefixes) if found)
    if providers and prefixes.isdisjoint(_PLAIN):
        return Encryption(enabled=True, source="metrics", provider=providers[0])
    # Plain Secrets are also read just after encryption was turned on, so only a write counts.
    return Encryption(enabled=False, source="metrics") if writes and not providers else None


def _samples(metrics: str) -> list[Sample]:
    # There are megabytes of them, so only the few that matter are parsed.
    wanted = (_TRANSFORMATIONS, *_STORED, _REQUESTS)
    lines = "\n".join(line for line in metrics.splitlines() if line.startswith(wanted))
    try:
        families = list(text_string_to_metric_families(lines))
    except ValueError:
        return []
    return [sample for family in families for sample in family.samples if sample.value > 0]


def _shows_a_secret(sample: Sample) -> bool:
    labels = sample.labels
    is_creation = labels.get("code") == "201" and not labels.get("dry_run")
    return labels.get("resource") == "secrets" and (sample.name in _STORED or is_creation)
