"""Plain data to typed documents, with errors that name the document, the field and the fix."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from portal.documents.fields import API_VERSION, Ref, field_names
from portal.documents.kinds import KINDS, Document
from portal.documents.loading import load
from portal.documents.problems import (
    MAX_PROBLEMS,
    InvalidDocuments,
    Problem,
    Violation,
    did_you_mean,
)
from portal.documents.screening import quotable
from portal.policy.rules import document_problems

_FORBIDDEN_FIELDS = {
    "secretStoreRef": "The store comes from the backend. Set spec.backend instead.",
    "sourceRef": "Name a backend in the entry's own backend, or use generate under dataFrom.",
    "templateFrom": "It can read any Secret in the namespace. Use template.data.",
    "manifest": "A mapping writes a Secret and nothing else. Remove it.",
    "finalizers": "Finalizers can block a removal. Remove them.",
    "insecureSkipTlsVerify": "TLS is always verified. Give the CA as caData.",
}
_EXPECTED = {
    "string_type": "text; put it in quotes",
    "string_unicode": "valid Unicode text",
    "list_type": "a list",
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of fields",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def read_documents(source: bytes | str) -> list[Document]:
    return parse_documents(load(source))


def parse_documents(values: Iterable[Any]) -> list[Document]:
    documents: dict[Ref, Document] = {}
    problems: list[Problem] = []
    for position, value in enumerate(values, start=1):
        try:
            document = parse_document(value, position)
        except InvalidDocuments as error:
            problems += error.problems
        else:
            if document.ref in documents:
                message = f"Document {position} has the name of an earlier one. Remove one."
                problems.append(Problem(str(document.ref), "metadata.name", "duplicate", message))
            documents[document.ref] = document
        if len(problems) >= MAX_PROBLEMS:
            break
    if not documents and not problems:
        problems.append(Problem("", "", "empty", "The input holds no document."))
    if problems:
        raise InvalidDocuments(problems[:MAX_PROBLEMS])
    return list(documents.values())


def parse_document(value: Any, position: int = 1) -> Document:
    label = _label(value, position)
    try:
        schema = _schema_for(value)
        # What a GET adds is ignored, so that its answer can be applied again.
        document = schema.model_validate({k: v for k, v in value.items() if k != "status"})
    except ValidationError as error:
        details = error.errors(include_url=False, include_input=False)[:MAX_PROBLEMS]
        raise InvalidDocuments(_explain(label, schema, detail) for detail in details) from None
    except Violation as violation:
        raise InvalidDocuments([violation.at(label, "kind")]) from None
    if problems := document_problems(document):
        raise InvalidDocuments(problems)
    return document


def _schema_for(value: Any) -> type[Document]:
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str):
        raise Violation(
            "required", f"A document starts with apiVersion: {API_VERSION} and its kind."
        )
    if kind not in KINDS:
        raise Violation(
            "unknown-kind", f"The kinds are {', '.join(KINDS)}.{did_you_mean(kind, KINDS)}"
        )
    return KINDS[kind].schema


def _label(value: Any, position: int) -> str:
    match value:
        case {"kind": str(kind), "metadata": {"name": str(name), **metadata}} if kind in KINDS:
            tenant = metadata.get("tenant") if kind == "Mapping" else ""
            ref = Ref(kind, name, tenant if isinstance(tenant, str) else "")
            if quotable(ref.path):
                return str(ref)
    return f"document {position}"


def _explain(label: str, schema: type[BaseModel], detail: ErrorDetails) -> Problem:
    location, kind = detail["loc"], detail["type"]
    field = "".join(_path_step(step) for step in location).removeprefix(".")
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Violation):
        return cause.at(label, field)
    if kind == "missing":
        return Problem(label, field, "required", "This field is required. Add it.")
    if kind == "extra_forbidden":
        name = str(location[-1])
        if name in _FORBIDDEN_FIELDS:
            return Problem(label, field, "forbidden-field", _FORBIDDEN_FIELDS[name])
        known = _fields_at(schema, location[:-1])
        if (start := re.split("[:= ]", name)[0]) in known:
            advice = f" Write '{start}: ' with a colon and a space before the value."
        else:
            advice = did_you_mean(name, known) or f" The fields here are {', '.join(known)}."
        return Problem(label, field, "unknown-field", f"This field is not known.{advice}")
    message = f"Expected {_EXPECTED[kind]}" if kind in _EXPECTED else detail["msg"]
    return Problem(label, field, "invalid-value", f"{message}.")


def _path_step(step: int | str) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if step == "[key]":  # Pydantic's mark for a fault in a name and not in its value.
        return ""
    # Where a colon or a space is missing, the value has become part of the name.
    return f".{step}" if quotable(step) else ".(name not shown)"


def _fields_at(schema: type[BaseModel], location: Iterable[int | str]) -> list[str]:
    for step in location:
        if name := field_names(schema).get(str(step)):
            schema = next(_models_in(schema.model_fields[name].annotation), schema)
    return list(field_names(schema))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
