"""Starting points for the usual types of Secret."""

from dataclasses import dataclass, field

from portal.documents.canonical import Json
from portal.web.editor.controls import put, value_at

_DOCKER_CONFIG = (
    '{"auths": { {{ .registry | toJson }}: {'
    '"username": {{ .username | toJson }}, "password": {{ .password | toJson }}, '
    '"auth": "{{ printf "%s:%s" .username .password | b64enc }}" } } }'
)


@dataclass(frozen=True, slots=True)
class Preset:
    label: str
    type: str = ""
    properties: tuple[str, ...] = ()  # None at all stands for every field.
    templates: dict[str, str] = field(default_factory=dict)

    def applied_to(self, document: Json) -> Json:
        """Replace the keys, type and templates. A backend key that was typed already is kept."""
        key = _first_key(document)
        reference = {"key": key} if key else {}
        data = [
            {"secretKey": name, "remoteRef": reference | {"property": name}}
            for name in self.properties
        ]
        put(document, "spec.data", data)
        put(document, "spec.dataFrom", [] if data else [{"extract": reference} if key else {}])
        put(document, "spec.target.template.type", self.type)
        put(document, "spec.target.template.data", self.templates)
        return document


def _first_key(document: Json) -> str:
    keys = (
        value_at(entry, path)
        for rows, path in (("spec.data", "remoteRef.key"), ("spec.dataFrom", "extract.key"))
        for entry in value_at(document, rows) or ()
    )
    return next(filter(None, keys), "")


PRESETS = {
    "tls": Preset("TLS certificate", "kubernetes.io/tls", ("tls.crt", "tls.key")),
    "registry": Preset(
        "Registry credentials",
        "kubernetes.io/dockerconfigjson",
        ("registry", "username", "password"),
        {".dockerconfigjson": _DOCKER_CONFIG},
    ),
    "basic-auth": Preset("Basic auth", "kubernetes.io/basic-auth", ("username", "password")),
    "all-fields": Preset("All fields of one secret"),
}
