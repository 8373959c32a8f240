"""Finds the operators by their charts' labels. Only their versions and flags are kept."""

from collections.abc import Sequence
from itertools import pairwise

from portal.documents.canonical import Json
from portal.documents.screening import storable
from portal.operators.instances import DEFAULT_CLASS, Instance
from portal.posture.advisories import release_of
from portal.posture.facts import Facts
from syncapp.kube.client import KubeClient, scoped_paths

_MOST = 100
_FALSE = ("false", "f", "0")


async def find_operators(kube: KubeClient, namespaces: Sequence[str], facts: Facts) -> None:
    """Look in the whole cluster if that is allowed, and else in the operators' namespaces."""
    for places in ([""], sorted(set(namespaces))):
        found = {place: await _list(kube, place, "external-secrets") for place in places}
        if readable := [place for place in places if found[place] is not None]:
            break
    else:
        return
    facts.searched = list(filter(None, readable))
    facts.instances = [instance for place in readable for instance in found[place] or ()][:_MOST]
    reloaders = [await _list(kube, place, "reloader") for place in readable]
    if None not in reloaders:
        facts.reloaders = [str(r) for some in reloaders for r in some or () if r.running][:_MOST]


async def _list(kube: KubeClient, namespace: str, chart: str) -> list[Instance] | None:
    paths = scoped_paths("/apis/apps/v1", "deployments", [namespace] if namespace else [])
    return await kube.list_if_allowed(
        paths, _instance, labelSelector=f"app.kubernetes.io/name={chart}"
    )


def _instance(deployment: Json) -> Instance:
    metadata, containers = (
        deployment["metadata"],
        deployment["spec"]["template"]["spec"]["containers"],
    )
    container = next((c for c in containers if c["name"] == "external-secrets"), containers[0])
    flags = _flags([*container.get("command", ()), *container.get("args", ())])
    # The label follows the chart even where the image is another, so the tag comes first.
    tag = container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[2]
    label = metadata["labels"].get("app.kubernetes.io/version", "")
    version = tag or label
    return Instance(
        namespace=metadata["namespace"],
        name=metadata["name"],
        version=storable(version[:63]) if release_of(version) else "",
        controller_class=flags.get("--controller-class") or DEFAULT_CLASS,
        scope=flags.get("--namespace", ""),
        cluster_stores=flags.get("--enable-cluster-store-reconciler", "").lower() not in _FALSE,
        running=bool(deployment.get("status", {}).get("availableReplicas")),
    )


def _flags(words: list[str]) -> dict[str, str]:
    flags = {}
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        flags[name] = storable((value if equals else following)[:253])
    return flags
