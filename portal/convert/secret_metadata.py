"""The labels and annotations that ESO copies to the Secret of an object without a template."""

import re

from portal.convert.drafts import Draft, fields, shown
from portal.documents.canonical import Json

# These say who manages the object, or ask for a refresh. They would be false on the Secret.
_TRACKING = re.compile(
    r"kubectl\.kubernetes\.io/last-applied-configuration"
    r"|argocd\.argoproj\.io/(?:tracking-id|instance|installation-id)"
    r"|(?:kustomize|helm)\.toolkit\.fluxcd\.io/(?:name|namespace)"
    r"|(?:meta\.helm\.sh|objectset\.rio\.cattle\.io|reconcile\.external-secrets\.io)/.*"
    r"|secret-portal/.*|(?:external-secrets\.io/)?force-sync"
)
_MANAGERS = ("Helm", "secret-portal")


def is_tracking(key: str, value: object) -> bool:
    is_manager = key == "app.kubernetes.io/managed-by" and value in _MANAGERS
    return is_manager or bool(_TRACKING.fullmatch(key))


def carry_metadata(draft: Draft, metadata: Json, path: str, *, is_copied: bool) -> Json:
    """Return what belongs in template.metadata, and note what stays behind."""
    carried: Json = {}
    for section in ("labels", "annotations"):
        entries = fields(metadata.get(section))
        kept = {k: v or "" for k, v in entries.items() if is_copied and not is_tracking(k, v)}
        if kept:
            carried[section] = kept
            draft.origins[f"spec.target.template.metadata.{section}"] = f"{path}.{section}"
        if left := ", ".join(shown(key) for key in entries if key not in kept):
            why = "they track the object" if is_copied else "they never reached the Secret"
            draft.note(f"{path}.{section}", "not-carried", f"Left out, since {why}: {left}.")
    return carried
