"""Rules that the profiles of one cluster must keep together."""

from collections.abc import Collection, Hashable, Iterator, Mapping

from portal.documents.fields import Ref
from portal.documents.platform.cluster import ClusterDocument
from portal.documents.problems import Problem, did_you_mean
from portal.operators.profile import OperatorProfileDocument

_KIND = "OperatorProfile"
_FIELD = "spec.operatorProfiles"
# By the profile's field: the code, what two profiles would both do, and the way out.
_CLASHES = {
    "primary": (
        "second-primary",
        "own the CRDs and the webhook",
        "Set primary: false in one.",
    ),
    "controllerClass": (
        "class-clash",
        "serve the same class in the same namespaces",
        "Give one its own controllerClass or scopedNamespace.",
    ),
    "releaseName": (
        "release-clash",
        "give their objects the same names",
        "Give one its own releaseName.",
    ),
    "reloader.releaseName": (
        "release-clash",
        "install Reloader under the same name",
        "Give one its own reloader.releaseName.",
    ),
    "namespace": (
        "namespace-clash",
        "create the same namespace",
        "Give one its own namespace, or createNamespace: false.",
    ),
    "serviceAccountName": (
        "release-clash",
        "create the same service account",
        "Give one its own serviceAccountName.",
    ),
}


def profile_problems(
    profiles: Mapping[str, OperatorProfileDocument],
    clusters: Mapping[str, ClusterDocument],
    edited: Collection[Ref] = (),
    removed: Collection[Ref] = (),
) -> Iterator[Problem]:
    """Check the profiles and clusters, by name, as they would be after a change."""
    for cluster in clusters.values():
        attached = []
        for name in dict.fromkeys(cluster.spec.operator_profiles):
            if Ref(_KIND, name) in removed:
                message = f"{cluster.ref} names it in {_FIELD}. Change or remove that first."
                yield Problem(f"{_KIND} {name}", "", "in-use", message)
            elif name in profiles:
                attached.append(profiles[name])
            else:
                advice = did_you_mean(name, profiles) or " Add it first, or in the same request."
                message = f"There is no operator profile {name}.{advice}"
                yield Problem(str(cluster.ref), _FIELD, "unknown-profile", message)
        # Edited profiles come last, so that a clash is reported on the document that causes it.
        attached.sort(key=lambda profile: profile.ref in edited)
        yield from _clashes(cluster, attached, edited)


def _claims(profile: OperatorProfileDocument) -> Iterator[tuple[str, Hashable]]:
    """Yield what only one profile of a cluster can have, with the field that decides it."""
    spec, instance = profile.spec, profile.instance
    if spec.primary:
        yield "primary", True
    yield "controllerClass", (instance.controller_class, instance.scope)
    yield "releaseName", instance.name  # ClusterRoles are named after it, whatever the namespace.
    if spec.reloader.enabled:
        yield "reloader.releaseName", profile.reloader_release_name
    if spec.create_namespace:
        yield "namespace", spec.namespace
    yield "serviceAccountName", (spec.namespace, profile.service_account_name)


def _clashes(
    cluster: ClusterDocument, attached: list[OperatorProfileDocument], edited: Collection[Ref]
) -> Iterator[Problem]:
    holders: dict[tuple[str, Hashable], str] = {}
    for profile in attached:
        name = profile.metadata.name
        taken = [claim for claim in _claims(profile) if holders.setdefault(claim, name) != name]
        if not taken:
            continue
        field = taken[0][0]  # The later ones often follow from the first.
        code, clash, advice = _CLASHES[field]
        message = (
            f"In the cluster {cluster.metadata.name}, the profiles {holders[taken[0]]} and {name} "
            f"would both {clash}. {advice}"
        )
        if profile.ref in edited:
            yield Problem(str(profile.ref), f"spec.{field}", code, message)
        else:
            yield Problem(str(cluster.ref), _FIELD, code, message)
