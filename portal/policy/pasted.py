"""Credentials in the text that a change adds to a mapping."""

from collections.abc import Iterator

from portal.documents.mapping import MappingDocument
from portal.documents.problems import Finding, Violation
from portal.documents.screening import screened_as_new


def pasted_credentials(before: MappingDocument | None, after: MappingDocument) -> Iterator[Finding]:
    stored = set(_free_text(before).values()) if before else set()
    for field, text in _free_text(after).items():
        if text not in stored:
            try:
                screened_as_new(text)
            except Violation as violation:
                yield field, violation.code, violation.message


def _free_text(document: MappingDocument) -> dict[str, str]:
    template = document.spec.target.template
    sections = {"data": template.data, "metadata.annotations": template.metadata.annotations}
    return {"spec.description": document.spec.description} | {
        f"spec.target.template.{section}.{key}": text
        for section, entries in sections.items()
        for key, text in entries.items()
    }
