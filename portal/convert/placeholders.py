"""Finds what another tool should have filled in before a manifest got here."""

import re
from collections.abc import Iterator
from typing import Any

from portal.convert.drafts import Draft, fields, shown
from portal.documents.loading.unrendered import UNEXPANDED, UNRENDERED

UNFILLED = "A <NAME> placeholder has not been filled in. Replace it with the real value."

HELM_ACTION = re.compile(
    r"\{\{[^{}]{0,200}?(?:(?<![\w.])\.(?:Values|Release|Chart|Capabilities)\b|\binclude \")"
    r"|\{\{-? ?(?:`|\"(?=\{\{+[^\"{]))\{\{"
)
# An action that only prints a quoted text, such as braces for the program that reads the Secret.
_ESCAPE = re.compile(r"""\{\{-?\s*+(?:`[^`]*+`|"(?:[^"\\\n]|\\.)*+")\s*+-?\}\}""")
_TEMPLATE = re.compile(r"spec\.target\.template\.data\.")
_ANGLED = re.compile(r"<[A-Za-z][-\w ]{0,100}>")
_VARIABLE = re.compile(r"\$\{[A-Za-z_]")
# Here such text can be meant: in a script, a description or a regexp's replacement.
_FREE_TEXT = re.compile(r"spec\.target\.template\.(?:data|metadata\.annotations)\.")
_REGEXP = re.compile(r"spec\.dataFrom\[\d+\]\.(?:rewrite|find\.name|find\.tags)")
# The schema trims these, which would change what they pick.
_TRIMMED = re.compile(r"\.(?:key|property|find\.path|find\.name\.regexp)$|\.find\.tags\.")


def check_placeholders(draft: Draft, skip: tuple[str, ...] = ()) -> None:
    names = {"name": draft.name} | {"namespace": " ".join(map(str, draft.namespaces))}
    for path, text in (*strings(names, "metadata"), *strings(draft.spec, "spec")):
        if path.startswith(skip):
            continue
        if HELM_ACTION.search(_ESCAPE.sub("", text) if _TEMPLATE.match(path) else text):
            draft.refuse(path, "unrendered-template", UNRENDERED)
        elif _FREE_TEXT.match(path):
            if _VARIABLE.search(text):
                message = "This keeps a ${VAR} as text. If it is a placeholder, expand it first."
                draft.note(path, "unexpanded-placeholder", message)
        elif text != text.strip() and _TRIMMED.search(path):
            draft.refuse(
                path, "invalid-value", "A mapping cannot keep the space at an end of this."
            )
        elif not _REGEXP.match(path):
            _check_name(draft, path, text)


def check_escapes(draft: Draft) -> None:
    """A chart escapes ESO's own actions, so until Helm has run, none reads a fetched key."""
    template = fields(fields(draft.spec.get("target")).get("template"))
    texts = dict(strings(template.get("data"), "spec.target.template.data"))
    reads_a_key = any("{{" in _ESCAPE.sub("", text) for text in texts.values())
    if not reads_a_key and template.get("mergePolicy") != "Merge":
        for path in (path for path, text in texts.items() if HELM_ACTION.search(text)):
            draft.refuse(path, "unrendered-template", UNRENDERED)


def _check_name(draft: Draft, path: str, text: str) -> None:
    if "${" in text:
        draft.refuse(path, "unexpanded-placeholder", UNEXPANDED)
    elif "{{" in text and not path.startswith("spec.target.template.metadata"):
        draft.refuse(path, "unrendered-template", UNRENDERED)
    elif _ANGLED.search(text):
        draft.refuse(path, "unexpanded-placeholder", UNFILLED)


def strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yield every text below a value, with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings(item, f"{path}[{index}]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from strings(item, f"{path}.{shown(name)}" if path else shown(name))
