"""The account and roles that the portal needs in a cluster. There is no verb on `secrets`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from portal.documents.api_groups import ADMISSION_GROUP, ESO_GROUP, OPENSHIFT_GROUP, RBAC_GROUP
from portal.documents.canonical import Json
from portal.documents.generators import GENERATORS
from portal.documents.generators import GROUP as GENERATOR_GROUP

NAME = "secret-portal"
OPERATOR_NAMESPACE = "external-secrets"

_WRITE = ("get", "list", "watch", "create", "patch", "delete")


@dataclass(frozen=True, slots=True)
class Rule:
    """One rule of a role. A `resource` that starts with / is a path of the API server."""

    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str = ""

    @property
    def manifest(self) -> Json:
        if self.resource.startswith("/"):
            return {"nonResourceURLs": [self.resource], "verbs": list(self.verbs)}
        rule = {"apiGroups": [self.group], "resources": [self.resource], "verbs": list(self.verbs)}
        return rule | ({"resourceNames": [self.name]} if self.name else {})


DELIVERING = (
    Rule(ESO_GROUP, "externalsecrets", _WRITE),
    Rule(ESO_GROUP, "secretstores", _WRITE),
    Rule("", "events", ("list",)),
)
GENERATING = {name: Rule(GENERATOR_GROUP, kind.plural, _WRITE) for name, kind in GENERATORS.items()}
# Passes do without these: cluster stores are then unknown, no pattern finds a namespace, and a
# duplicate goes unnoticed.
SURVEYING = (
    Rule(ESO_GROUP, "clustersecretstores", ("list", "watch")),
    Rule("", "namespaces", ("get", "list", "watch")),
)
CHECKING = (
    Rule("", "/metrics", ("get",)),
    Rule(OPENSHIFT_GROUP, "apiservers", ("get",), "cluster"),
    Rule(ADMISSION_GROUP, "validatingadmissionpolicies", ("get",), NAME),
    Rule(ADMISSION_GROUP, "validatingadmissionpolicybindings", ("get",), NAME),
)
# A Deployment can hold values in its `env`, so this is granted only where operators run.
FINDING_OPERATORS = (Rule("apps", "deployments", ("list",)),)
# For the same reason, these are granted only to a portal that asks.
WORKLOADS = {
    kind: Rule(group, plural, ("list",))
    for kind, group, plural in (
        ("Deployment", "apps", "deployments"),
        ("StatefulSet", "apps", "statefulsets"),
        ("DaemonSet", "apps", "daemonsets"),
        ("CronJob", "batch", "cronjobs"),
        ("Ingress", "networking.k8s.io", "ingresses"),
        ("ServiceAccount", "", "serviceaccounts"),
    )
}


@dataclass(frozen=True, kw_only=True)
class Roles:
    name: str = NAME
    namespace: str = NAME
    # Whom a certificate or IAM signs in as. Without one, the roles go to a new ServiceAccount.
    user: str = ""
    renews_token: bool = True
    namespaces: Sequence[str] = ()  # Empty for the whole cluster.
    posture: bool = True
    operator_namespaces: Sequence[str] = (OPERATOR_NAMESPACE,)
    workloads: bool = False

    def objects(self) -> list[Json]:
        optional = self.listing_workloads() if self.workloads else []
        return [*self._account(), *self._delivering(), *self._checking(), *optional]

    def listing_workloads(self) -> list[Json]:
        scopes = sorted(set(self.namespaces)) or [""]
        return [o for scope in scopes for o in self._grant("-workloads", WORKLOADS.values(), scope)]

    def _account(self) -> Iterator[Json]:
        if self.user:
            return
        account = _object("v1", "ServiceAccount", self.name, self.namespace)
        if self.renews_token:
            # Any other may be shared, and `kubectl delete -f` would take it along.
            if self.namespace == NAME:
                yield _object("v1", "Namespace", NAME)
            yield account | {"automountServiceAccountToken": False}
            renewing = Rule("", "serviceaccounts/token", ("create",), self.name)
            yield from self._grant("-renewal", [renewing], self.namespace)
        else:
            yield account

    def _delivering(self) -> Iterator[Json]:
        rules = (*DELIVERING, *GENERATING.values())
        if not self.namespaces:
            yield from self._grant("", rules + SURVEYING)
        for namespace in sorted(set(self.namespaces)):
            yield from self._grant("", rules, namespace)

    def _checking(self) -> Iterator[Json]:
        if self.posture:
            yield from self._grant("-posture", CHECKING + (SURVEYING if self.namespaces else ()))
            for namespace in sorted(set(self.operator_namespaces)):
                yield from self._grant("-posture", FINDING_OPERATORS, namespace)

    def _grant(self, suffix: str, rules: Iterable[Rule], namespace: str = "") -> Iterator[Json]:
        name, kind = self.name + suffix, "Role" if namespace else "ClusterRole"
        subject = (
            {"apiGroup": RBAC_GROUP, "kind": "User", "name": self.user}
            if self.user
            else {"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}
        )
        yield _object(f"{RBAC_GROUP}/v1", kind, name, namespace) | {
            "rules": [rule.manifest for rule in rules]
        }
        yield _object(f"{RBAC_GROUP}/v1", f"{kind}Binding", name, namespace) | {
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": name},
            "subjects": [subject],
        }


def _object(api_version: str, kind: str, name: str, namespace: str = "") -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}
