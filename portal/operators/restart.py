"""Restart on rotation: Reloader rolls a workload that searches when a matching Secret changes."""

from portal.documents.canonical import Json

MATCH_ANNOTATION = "reloader.stakater.com/match"


def mark_for_restart(template: Json) -> None:
    """Add Reloader's annotation to the target template of an ExternalSecret."""
    template.setdefault("metadata", {}).setdefault("annotations", {})[MATCH_ANNOTATION] = "true"
