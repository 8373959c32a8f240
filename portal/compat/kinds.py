"""0.2.0's tables of the kinds of document, from the one that replaced them."""

from pkgutil import resolve_name

from portal.documents import kinds

KINDS = {name: kind.schema for name, kind in kinds.KINDS.items()}


def __getattr__(name: str) -> object:
    """These need Django, which `KINDS` never did."""
    match name:
        case "MODELS":
            return {name: kind.model for name, kind in kinds.KINDS.items()}
        case "RECORDS_FOR":
            return {name: kind.records_for for name, kind in kinds.KINDS.items()}
        case "PLATFORM_SECTIONS":
            return {kind.name: resolve_name(kind.form_path) for kind in kinds.PLATFORM_KINDS}
    raise AttributeError(name)
