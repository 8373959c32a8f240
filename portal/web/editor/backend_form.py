"""The form of a backend."""

from typing import get_args

from portal.actors import Actor
from portal.manifests.platform import Provider
from portal.web.editor.catalogue_form import CATALOGUE
from portal.web.editor.common_controls import DESCRIPTION, environment_choice
from portal.web.editor.controls import (
    CHOICE,
    WORDS,
    Control,
    Rows,
    Section,
)

_STORE_KINDS = ("ClusterSecretStore", "SecretStore")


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


def backend_sections(actor: Actor, name: Control) -> list[Section]:
    provider = Control("spec.provider", "Provider", CHOICE, get_args(Provider))
    override = [environment_choice(actor, "name"), *_store("value", "The same"), *_vault("value")]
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
        Section("Backend", [name, provider, DESCRIPTION]),
        Section("Store", _store("spec"), help="The store that exists in each cluster already."),
        Section("Vault", _vault("spec"), help="Leave this empty for any other provider."),
        CATALOGUE,
        Section("Limits", limits),
        Section(
            "Overrides",
            rows=[Rows("spec.environments", "override", override, keyed=True)],
            help="Another store or Vault for the clusters of one environment.",
            folded=True,
        ),
    ]
