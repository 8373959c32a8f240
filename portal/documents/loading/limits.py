"""How much input is read, and the refusals of more."""

from typing import Any

from portal.documents.problems import InvalidDocuments, Problem

MAX_BYTES = 16 * 1024 * 1024
MAX_DOCUMENTS = 10_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000
MAX_FIELDS = 1_000
MAX_FIELD_NAME = 512


def unreadable(code: str, message: str, line: int | None = None) -> InvalidDocuments:
    return InvalidDocuments([Problem(f"line {line}" if line else "", "", code, message)])


def too_large() -> InvalidDocuments:
    return unreadable("too-large", f"A request is at most {MAX_BYTES >> 20} MiB. Split the input.")


def too_many_documents() -> InvalidDocuments:
    message = f"A request holds at most {MAX_DOCUMENTS:,} documents. Split the input."
    return unreadable("too-many-documents", message)


def too_deep(line: int | None = None) -> InvalidDocuments:
    return unreadable("too-deep", f"The input nests more than {MAX_DEPTH} levels deep.", line)


def too_many_values(line: int | None = None) -> InvalidDocuments:
    return unreadable(
        "too-large",
        f"With any aliases expanded, the input passes {MAX_VALUES:,} values or "
        f"{MAX_BYTES >> 20} MiB. Split it.",
        line,
    )


def narrow(mapping: dict[str, Any], line: int | None = None) -> dict[str, Any]:
    """Each error below a field repeats its name, so both the names and their number are small."""
    if len(mapping) > MAX_FIELDS or max(map(len, mapping), default=0) > MAX_FIELD_NAME:
        raise unreadable(
            "too-wide",
            f"A mapping has at most {MAX_FIELDS:,} fields, named in at most {MAX_FIELD_NAME} "
            "characters. Check the indentation.",
            line,
        )
    return mapping
