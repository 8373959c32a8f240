"""The catalogue's part of a backend's form."""

from typing import get_args

from portal.manifests.platform.catalogue import DEFAULT_REFRESHES_PER_MINUTE, Method
from portal.web.editor.controls import CHOICE, SWITCH, WRITE_ONLY, Control, Section

CATALOGUE = Section(
    "Catalogue",
    [
        Control(
            "spec.catalogue.login.method",
            "Log-in",
            CHOICE,
            get_args(Method),
            "No catalogue",
            help="Vault: token, approle or kubernetes. AWS: ambient or assume-role. IBM: api-key.",
        ),
        Control(
            "spec.catalogue.login.role",
            "Role",
            help="The AppRole's id, the Vault role, or the IAM role's name or ARN.",
        ),
        Control(
            "spec.catalogue.login.credential",
            "Credential",
            WRITE_ONLY,
            help="The token, secret id or API key. Never shown again. Leave it empty to keep the "
            "stored one; a new address or log-in needs it.",
        ),
        Control("spec.catalogue.login.path", "Auth path in Vault", blank="The method's name"),
        Control("spec.catalogue.login.externalId", "External id"),
        Control("spec.catalogue.interval", "List every", blank="5m"),
        Control(
            "spec.catalogue.refreshesPerMinute",
            "Refreshes a minute",
            blank=str(DEFAULT_REFRESHES_PER_MINUTE),
        ),
        Control("spec.catalogue.ignoreRotation", "Do not refresh on a new version", SWITCH),
    ],
    help="Workers list names and versions, never values, to check keys and to notice rotation.",
    folded=True,
)
