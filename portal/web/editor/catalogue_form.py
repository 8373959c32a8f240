"""The catalogue's part of a backend's form."""

from functools import partial
from typing import get_args

from portal.documents.canonical import Json
from portal.documents.platform.catalogue import DEFAULT_REFRESHES_PER_MINUTE, Method
from portal.web.editor.controls import (
    CHOICE,
    SWITCH,
    WRITE_ONLY,
    Condition,
    Control,
    Section,
    put,
    value_at,
)
from portal.web.editor.provider_controls import WITH_BLOCK

_METHOD = "spec.catalogue.login.method"


class _LoginMethod(Control):
    """Its empty option stands for the whole catalogue, and not only for this field."""

    def read(self, data: Json, typed: str | None) -> None:
        Control.read(self, data, typed)
        if not self.show(data):
            put(data, "spec.catalogue", None)


_setting = partial(
    Control,
    only_if=Condition(
        lambda data: bool(value_at(data, _METHOD)),
        "This is for a catalogue. Choose a log-in, or empty this field.",
    ),
)

CATALOGUE = Section(
    "Catalogue",
    [
        _LoginMethod(
            _METHOD,
            "Log-in",
            CHOICE,
            get_args(Method),
            "No catalogue",
            help=" ".join(f"{p.title}: {', '.join(p.login_methods)}." for p in WITH_BLOCK),
        ),
        _setting(
            "spec.catalogue.login.role",
            "Role",
            help="The AppRole's id, the Vault role, the IAM role's name or ARN, or the client id.",
        ),
        _setting(
            "spec.catalogue.login.credential",
            "Credential",
            WRITE_ONLY,
            help="The token, secret id or other key. Never shown again. Leave it empty to keep the "
            "stored one; a new address or log-in needs it.",
        ),
        _setting("spec.catalogue.login.path", "Auth path in Vault", blank="The method's name"),
        _setting("spec.catalogue.login.externalId", "External id"),
        _setting("spec.catalogue.interval", "List every", blank="5m"),
        _setting(
            "spec.catalogue.refreshesPerMinute",
            "Refreshes a minute",
            blank=str(DEFAULT_REFRESHES_PER_MINUTE),
        ),
        _setting("spec.catalogue.ignoreRotation", "Do not refresh on a new version", SWITCH),
    ],
    help="Workers list names and versions, never values, to check keys and to notice rotation. "
    '"No catalogue" removes these settings and the stored credential.',
    folded=True,
)
