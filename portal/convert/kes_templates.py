"""KES templates, which are lodash templates and so can run JavaScript. None is evaluated."""

import base64
import re
from typing import Any

from portal.convert.drafts import Draft, fields, shown
from portal.convert.placeholders import HELM_ACTION
from portal.documents.canonical import Json
from portal.documents.loading.unrendered import UNRENDERED
from portal.documents.problems import Violation

_PLAIN_VALUE = re.compile(
    r"""<%=\s*+data(?:\.([A-Za-z_]\w*+)|\["([-.\w]++)"\]|\['([-.\w]++)'\])\s*+%>""", re.ASCII
)
_SCRIPT = re.compile(r"<%|\$\{")


def read_template(draft: Draft, spec: Json) -> None:
    given = _section(draft, spec, "spec.template")
    draft.refuse_unknown(given, "spec.template.", ("type", "metadata", "stringData", "data"))
    metadata = _section(draft, given, "spec.template.metadata")
    draft.refuse_unknown(metadata, "spec.template.metadata.", ("labels", "annotations"))
    origin = f"{draft.origins['spec']}.template"
    draft.origins["spec.target.template"] = origin
    for section, entries in metadata.items():
        for key, value in fields(entries).items():
            if _SCRIPT.search(str(value)):
                path = f"spec.template.metadata.{section}.{shown(key)}"
                draft.refuse(path, "template-in-metadata", "Use plain text: it is not secret.")
    data = {}
    for section in ("data", "stringData"):  # In a Secret, stringData wins.
        for key, value in _section(draft, given, f"spec.template.{section}").items():
            draft.origins[f"spec.target.template.data.{key}"] = f"{origin}.{section}.{shown(key)}"
            try:
                data[key] = (
                    from_lodash(_text(value)) if section == "stringData" else _decoded(value)
                )
            except Violation as error:
                draft.refuse(f"spec.template.{section}.{shown(key)}", error.code, error.message)
    template = {"type": given.get("type") or spec.get("type"), "metadata": metadata, "data": data}
    # KES kept the fetched keys beside those of its template.
    draft.spec["target"] = {"template": template | ({"mergePolicy": "Merge"} if data else {})}


def _section(draft: Draft, parent: Json, path: str) -> Json:
    value = parent.get(path.rpartition(".")[2])
    if value and not isinstance(value, dict):
        draft.refuse(path, "invalid-value", "Expected names with values. Check the indentation.")
    return fields(value)


def from_lodash(template: str) -> str:
    """Return the Go template that gives the same text."""
    if HELM_ACTION.search(template):
        raise Violation("unrendered-template", UNRENDERED)
    parts, position = [], 0
    for value in _PLAIN_VALUE.finditer(template):
        parts += [_literal(template[position : value.start()]), _index(value)]
        position = value.end()
    return "".join([*parts, _literal(template[position:])])


def _index(value: re.Match[str], pipe: str = "") -> str:
    return f'{{{{ index . "{value[value.lastindex or 0]}"{pipe} }}}}'


def _literal(text: str) -> str:
    if _SCRIPT.search(text):
        raise _javascript()
    return _escaped(text)


def _escaped(text: str) -> str:
    # A last { would join the {{ of whatever follows.
    return re.sub(r"\{{2,}|\{\Z", r'{{ "\g<0>" }}', text)


def _javascript() -> Violation:
    return Violation(
        "javascript-template",
        "This runs JavaScript, or holds an unexpanded ${VAR} placeholder. Only <%= data.KEY %> "
        "converts: write the rest as a Go template, or for a field of JSON give a property.",
    )


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise Violation("invalid-value", "Expected text; put it in quotes.")
    return value


def _decoded(encoded: Any) -> str:
    """What `data` renders is base64, and what an ESO template renders is not."""
    if value := _PLAIN_VALUE.fullmatch((text := _text(encoded)).strip()):
        return _index(value, " | b64dec")
    if _SCRIPT.search(text):
        raise _javascript()
    try:
        return _escaped(base64.b64decode("".join(text.split()), validate=True).decode())
    except ValueError:
        raise Violation("invalid-value", "Expected base64 of UTF-8 text.") from None
