"""The form of a backend."""

from typing import get_args

from portal.actors import Actor
from portal.manifests.platform import Provider
from portal.web.editor.catalogue_form import CATALOGUE
from portal.web.editor.common_controls import DESCRIPTION, environment_choice
from portal.web.editor.controls import (
    CHOICE,
    PROSE,
    WORDS,
    Control,
    Rows,
    Section,
)
from portal.web.editor.store_controls import managed_basics, managed_details, store_choice


def _vault(prefix: str) -> list[Control]:
    return [
        Control(f"{prefix}.vault.server", "Vault server", example="https://vault.example"),
        Control(f"{prefix}.vault.mount", "Mount", example="secret"),
        Control(f"{prefix}.vault.version", "KV version", CHOICE, ["v1", "v2"], "Default (v2)"),
    ]


def _aws(prefix: str) -> list[Control]:
    return [
        Control(f"{prefix}.aws.account", "AWS account", blank="12 digits"),
        Control(f"{prefix}.aws.region", "Region", example="eu-west-1"),
    ]


def _ibm(prefix: str) -> Control:
    return Control(f"{prefix}.ibm.serviceUrl", "IBM service URL")


def backend_sections(actor: Actor, name: Control) -> list[Section]:
    provider = Control("spec.provider", "Provider", CHOICE, get_args(Provider))
    override = [
        environment_choice(actor, "name"),
        *store_choice("value", "The same"),
        *managed_basics("value"),
        *_vault("value"),
        *_aws("value"),
        _ibm("value"),
    ]
    vault = [
        *_vault("spec"),
        Control("spec.vault.namespace", "Vault namespace"),
        Control("spec.vault.caData", "CA certificate", PROSE, help="As PEM, for a private CA."),
    ]
    ibm = [_ibm("spec"), Control("spec.ibm.iamEndpoint", "IAM endpoint for the catalogue")]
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
        Section(
            "Store",
            store_choice("spec"),
            help="Have the portal write a store in each namespace, under the identity in the "
            "tenant's grant. Or name a store that exists in each cluster already. "
            "Switching removes the stored settings of the other kind.",
        ),
        Section(
            "Managed store",
            [*managed_basics("spec"), *managed_details("spec")],
            help="Only for a managed store. A log-in mount may hold ${cluster}. The IAM role and "
            "issuers go into generated trust policies.",
            folded=True,
        ),
        Section(
            "Vault",
            vault,
            help="Vault needs a server and a mount. Leave this empty for any other provider.",
        ),
        Section("AWS", _aws("spec"), help="For a managed store or a catalogue.", folded=True),
        Section("IBM Cloud", ibm, help="For a managed store or a catalogue.", folded=True),
        CATALOGUE,
        Section("Limits", limits),
        Section(
            "Overrides",
            rows=[Rows("spec.environments", "override", override, keyed=True)],
            help="Another store or address for one environment. A block replaces the Backend's, "
            "so give all of it: a Vault server with its mount, or an AWS account with its region.",
            folded=True,
        ),
    ]
