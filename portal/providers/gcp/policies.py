"""A tenant's IAM bindings on GCP, as a script of gcloud commands."""

from __future__ import annotations

from collections.abc import Iterator
from shlex import join, quote
from typing import TYPE_CHECKING

from portal.documents.places import Place
from portal.providers.base import Policy, PolicyFile
from portal.providers.gcp.connection import GcpConnection

if TYPE_CHECKING:
    from portal.policy.backend_policies import Scope

_ACCESSOR = "roles/secretmanager.secretAccessor"
_MOST_CONDITIONS = 20  # For one role and principal.


def write(scope: Scope, policy: Policy) -> None:
    if (gcp := scope.route.gcp) is None:
        policy.notes.append("A policy needs the project. Give the Backend a gcp block.")
        return
    members = list(dict.fromkeys(_members(scope, gcp)))
    lines = [
        f"{command} --member={member}" for member in members for command in _bindings(scope, gcp)
    ]
    if not lines:
        policy.notes.append("The grants name no key or no namespace yet, so nothing is bound.")
        return
    script = "\n".join(["set -e", *lines, ""])
    policy.files.append(PolicyFile(f"{scope.name}.sh", "What the tenant may read", script))
    policy.commands.append(f"sh {scope.name}.sh")
    policy.notes.append(
        "A binding names one namespace, so run this again when the tenant has a new one. "
        "It only adds: remove the bindings of a withdrawn grant yourself."
    )
    if "CLUSTER_PROJECT" in script:
        policy.notes.append(
            "If the clusters are in another project, set CLUSTER_PROJECT and "
            "CLUSTER_PROJECT_NUMBER. All clusters of a project share one identity for a namespace."
        )
    if scope.find_prefixes:
        policy.notes.append(
            "IAM cannot confine a listing, so find reveals all names, but no value."
        )
    if len(scope.prefixes) > _MOST_CONDITIONS:
        policy.notes.append(
            "This is more conditions than IAM takes. Grant fewer, shorter prefixes."
        )


def _bindings(scope: Scope, gcp: GcpConnection) -> Iterator[str]:
    on_project = ["gcloud", "projects", "add-iam-policy-binding", gcp.project]
    for prefix in scope.prefixes:
        start = f"projects/{gcp.project_number}/secrets/{prefix}"
        condition = f'expression=resource.name.startsWith("{start}"),title={prefix[:100]}'
        yield join(
            [*on_project, f"--role={_ACCESSOR}", f"--condition={condition if prefix else None}"]
        )
    for key in scope.keys:
        # A key may start with a dash, which its whole name does not.
        secret = f"projects/{gcp.project}/secrets/{key}"
        yield join(["gcloud", "secrets", "add-iam-policy-binding", secret, f"--role={_ACCESSOR}"])
    if scope.find_prefixes:
        yield join([*on_project, "--role=roles/secretmanager.viewer", "--condition=None"])


def _members(scope: Scope, gcp: GcpConnection) -> Iterator[str]:
    """Each is quoted for the shell, which fills in its variables."""
    if scope.store is None:
        yield '"${MEMBER:?the principal of the existing store}"'
    for holder in scope.holders(keep_patterns=False):
        if holder.policy != scope.name:
            continue
        account, managed = holder.store.identity.service_account, holder.store.managed
        for namespace in holder.namespaces:
            if provider := managed.workload_identity_provider:
                for cluster in holder.clusters:
                    pool = (
                        Place(holder.environment, cluster, "")
                        .expand(provider)
                        .split("/providers/")[0]
                    )
                    subject = f"system:serviceaccount:{namespace}:{account}"
                    yield quote(f"principal://iam.googleapis.com/{pool}/subject/{subject}")
            else:
                yield (
                    f'"principal://iam.googleapis.com/projects/'
                    f"${{CLUSTER_PROJECT_NUMBER:-{gcp.project_number}}}/locations/global/"
                    f"workloadIdentityPools/${{CLUSTER_PROJECT:-{gcp.project}}}.svc.id.goog/"
                    f'subject/ns/{namespace}/sa/{account}"'
                )
