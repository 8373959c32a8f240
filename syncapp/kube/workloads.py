"""The Secrets that a workload names. A pod's spec can hold values, so the rest goes at once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from portal.documents.canonical import Json
from portal.operators.cluster_roles import WORKLOADS
from syncapp.kube.client import KubeClient, scoped_paths

_TLS_KEYS = ("tls.crt", "tls.key")


class _Mention(NamedTuple):
    secret: str | None
    key: str = ""  # Empty for the whole Secret.
    is_optional: bool = False


class Reference(NamedTuple):
    namespace: str
    secret: str
    kind: str
    name: str
    keys: list[str]
    optional: list[str]
    whole: bool


def _each(holder: Json, *fields: str) -> Iterator[Json]:
    return (entry for field in fields for entry in holder.get(field) or ())


def _projected(source: Json, name: str) -> Iterator[_Mention]:
    if secret := source.get(name):  # Other kinds of volume have items too, and some lack a key.
        for key in [item["key"] for item in _each(source, "items")] or [""]:
            yield _Mention(secret, key, bool(source.get("optional")))


def _in_volume(volume: Json) -> Iterator[_Mention]:
    for kind, source in volume.items():
        if kind == "projected":
            for part in _each(source, "sources"):
                yield from _projected(part.get("secret") or {}, "name")
        elif isinstance(source, dict):
            yield from _projected(source, "secretName")
            for field in ("secretRef", "nodePublishSecretRef"):  # Of storage drivers.
                yield _Mention((source.get(field) or {}).get("name"))


def _in_pod(pod: Json) -> Iterator[_Mention]:
    for container in _each(pod, "initContainers", "containers"):
        for variable in _each(container, "env"):
            if ref := (variable.get("valueFrom") or {}).get("secretKeyRef"):
                yield _Mention(ref.get("name"), ref["key"], bool(ref.get("optional")))
        for source in _each(container, "envFrom"):
            yield _Mention((source.get("secretRef") or {}).get("name"))
    for volume in _each(pod, "volumes"):
        yield from _in_volume(volume)
    yield from (_Mention(ref.get("name")) for ref in _each(pod, "imagePullSecrets"))


def _mentions(kind: str, raw: Json) -> Iterator[_Mention]:
    if kind == "ServiceAccount":
        return (_Mention(ref.get("name")) for ref in _each(raw, "secrets", "imagePullSecrets"))
    spec = raw["spec"]
    if kind == "Ingress":
        return (_Mention(t.get("secretName"), k) for t in _each(spec, "tls") for k in _TLS_KEYS)
    return _in_pod((spec["jobTemplate"]["spec"] if kind == "CronJob" else spec)["template"]["spec"])


def read_references(kind: str, raw: Json) -> list[Reference]:
    by_secret, metadata = defaultdict(list), raw["metadata"]
    for mention in _mentions(kind, raw):
        if mention.secret:
            by_secret[mention.secret].append(mention)
    references = []
    for secret, mentions in by_secret.items():
        keys = {mention.key for mention in mentions}
        needed = {mention.key for mention in mentions if not mention.is_optional}
        use = sorted(keys - {""}), sorted(keys - needed - {""}), "" in keys
        references.append(Reference(metadata["namespace"], secret, kind, metadata["name"], *use))
    return references


async def list_references(kube: KubeClient, namespace: str = "") -> list[Reference]:
    """Return those of every kind, or raise: with one kind missing, nothing is sure to be unused."""
    references = []
    for kind, rule in WORKLOADS.items():
        prefix = f"/apis/{rule.group}/v1" if rule.group else "/api/v1"
        [path] = scoped_paths(prefix, rule.resource, [namespace] if namespace else [])
        for some in await kube.list_all(path, partial(read_references, kind)):
            references += some
    return references
