"""The forms of environments, clusters, backends and tenants."""

from collections.abc import Callable
from typing import get_args

from portal.accounts.users import users_for
from portal.actors import TENANT_ROLES, Actor
from portal.fleet.queries import backends_for, environments_for
from portal.manifests.platform import Provider
from portal.web.editor.controls import (
    CHOICE,
    LABELS,
    PROSE,
    SWITCH,
    WORDS,
    WRITE_ONLY,
    Control,
    Rows,
    Section,
)

TOKEN = "spec.connection.token"
_DESCRIPTION = Control("spec.description", "Description", PROSE)
_STORE_KINDS = ("ClusterSecretStore", "SecretStore")


def _environment_choice(actor: Actor, path: str) -> Control:
    names = list(environments_for(actor).values_list("name", flat=True))
    return Control(path, "Environment", CHOICE, names)


def _environment(actor: Actor, name: Control) -> list[Section]:
    approvals = Control(
        "spec.approvals",
        "Approvals needed",
        CHOICE,
        [str(count) for count in range(11)],
        help="For each change to a mapping that reaches this environment. Never its author's.",
    )
    return [Section("Environment", [name, approvals, _DESCRIPTION])]


def _cluster(actor: Actor, name: Control) -> list[Section]:
    labels = Control(
        "metadata.labels", "Labels", LABELS, blank="region=eu", help="Mappings select by these."
    )
    connection = [
        Control("spec.connection.server", "API server", blank="https://cluster.example:6443"),
        Control(
            TOKEN,
            "Token",
            WRITE_ONLY,
            help="Never shown again. Leave it empty to keep the stored one; "
            "a new address or CA needs it.",
        ),
        Control(
            "spec.connection.caData",
            "CA certificate",
            PROSE,
            help="PEM, or certificate-authority-data from a kubeconfig. Empty for a public CA.",
        ),
    ]
    behaviour = [
        Control(
            "spec.namespaces",
            "Only these namespaces",
            WORDS,
            blank="The whole cluster",
            help="For a token that is bound in some namespaces only.",
        ),
        Control(
            "spec.drift",
            "Drift",
            CHOICE,
            ["report"],
            blank="repair",
            help="What to do when somebody edits an object in the cluster.",
        ),
        _DESCRIPTION,
    ]
    return [
        Section("Cluster", [name, _environment_choice(actor, "spec.environment"), labels]),
        Section("Connection", connection, help="The token needs no permission on Secrets."),
        Section("Behaviour", behaviour),
    ]


def _vault(prefix: str) -> list[Control]:
    return [
        Control(f"{prefix}.vault.server", "Vault server", blank="https://vault.example"),
        Control(f"{prefix}.vault.mount", "Mount", blank="secret"),
        Control(f"{prefix}.vault.version", "KV version", CHOICE, ["v1", "v2"], "Default (v2)"),
    ]


def _store(prefix: str, blank: str = "") -> list[Control]:
    return [
        Control(f"{prefix}.store.existing.kind", "Store kind", CHOICE, _STORE_KINDS, blank),
        Control(f"{prefix}.store.existing.name", "Store name"),
    ]


def _backend(actor: Actor, name: Control) -> list[Section]:
    provider = Control("spec.provider", "Provider", CHOICE, get_args(Provider))
    override = [_environment_choice(actor, "name"), *_store("value", "The same"), *_vault("value")]
    limits = [
        Control("spec.minRefreshInterval", "Shortest refresh interval", blank="10s"),
        Control(
            "spec.protectedSecrets",
            "Protected Secrets",
            WORDS,
            help="Names that no mapping may write, such as the store's own credential.",
        ),
    ]
    return [
        Section("Backend", [name, provider, _DESCRIPTION]),
        Section("Store", _store("spec"), help="The store that exists in each cluster already."),
        Section("Vault", _vault("spec"), help="Leave this empty for any other provider."),
        Section("Limits", limits),
        Section(
            "Overrides",
            rows=[Rows("spec.environments", "override", override, keyed=True)],
            help="Another store or Vault for the clusters of one environment.",
            folded=True,
        ),
    ]


def _tenant(actor: Actor, name: Control) -> list[Section]:
    known = users_for(actor).values_list("username", flat=True) if actor.reads_everything else ()
    member = [
        Control("user", "User", choices=list(known)),
        Control("role", "Role", CHOICE, TENANT_ROLES),
    ]
    members = Section(
        "Members",
        rows=[Rows("spec.members", "member", member)],
        help="A viewer reads, an editor proposes, an approver also approves, "
        "and an owner also manages members.",
    )
    if not actor.is_platform_admin:
        return [members]
    namespaces = [
        _environment_choice(actor, "environment"),
        Control("names", "Namespaces", WORDS, blank="team, team-*"),
    ]
    keys = [
        Control("name", "Backend", CHOICE, [backend.name for backend in backends_for(actor)]),
        Control("prefixes", "Key prefixes", WORDS, blank="team/${environment}/"),
        Control("keys", "Exact keys", WORDS),
        Control("environments", "Environments", WORDS, blank="All"),
        Control("shared", "Shared", SWITCH),
        Control("allowFind", "Allow find", SWITCH),
    ]
    return [
        Section("Tenant", [name, _DESCRIPTION]),
        members,
        Section(
            "Namespace grants",
            rows=[Rows("spec.namespaces", "namespace grant", namespaces)],
            help="Names, or prefixes with one trailing *, separated by commas.",
        ),
        Section(
            "Backend grants",
            rows=[Rows("spec.backends", "backend grant", keys)],
            help="Put ${environment} in a prefix to keep production keys out of other clusters. "
            "The prefix * grants the whole store.",
        ),
    ]


PLATFORM_SECTIONS: dict[str, Callable[[Actor, Control], list[Section]]] = {
    "Environment": _environment,
    "Cluster": _cluster,
    "Backend": _backend,
    "Tenant": _tenant,
}
