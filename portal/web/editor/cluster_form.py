"""The form of a cluster."""

from portal.actors import Actor
from portal.web.editor.common_controls import DESCRIPTION, environment_choice
from portal.web.editor.controls import (
    CHOICE,
    LABELS,
    PROSE,
    WORDS,
    WRITE_ONLY,
    Control,
    Section,
)

TOKEN = "spec.connection.token"


def cluster_sections(actor: Actor, name: Control) -> list[Section]:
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
        DESCRIPTION,
    ]
    return [
        Section("Cluster", [name, environment_choice(actor, "spec.environment"), labels]),
        Section("Connection", connection, help="The token needs no permission on Secrets."),
        Section("Behaviour", behaviour),
    ]
