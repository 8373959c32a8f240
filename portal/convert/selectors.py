"""A ClusterExternalSecret's selector of namespaces, as destinations."""

from itertools import product
from math import prod
from typing import Any

from portal.convert.drafts import Draft, fields, items, shown
from portal.documents.mapping import MAX_DESTINATIONS

_NAME = "kubernetes.io/metadata.name"
_DIFFERENCES = (
    "The mapping reaches only the tenant's namespaces, and none of Kubernetes or an operator. "
    "Where one loses its label, the Secret waits for a person and is not deleted."
)


def read_selector(draft: Draft, path: str, selector: Any) -> None:
    """A destination has labels with one value each, so `In` becomes one for each value."""
    if not isinstance(selector, dict) or selector.keys() - {"matchLabels", "matchExpressions"}:
        draft.refuse(path, "namespace-selector", "A selector has matchLabels and matchExpressions.")
        return
    labels, expressions = selector.get("matchLabels") or {}, selector.get("matchExpressions") or []
    if not (isinstance(labels, dict) and isinstance(expressions, list)):
        draft.refuse(
            path, "namespace-selector", "matchLabels is a map, and matchExpressions a list."
        )
        return
    choices = {str(name): [value or ""] for name, value in labels.items()}
    for expression in map(fields, expressions):
        if (operator := expression.get("operator")) != "In":
            message = (
                f"A destination has no counterpart to {shown(operator)}. Use matchLabels or In."
            )
            draft.refuse(path, "namespace-selector", message)
            return
        name, values = str(expression.get("key")), items(expression.get("values"))
        choices[name] = [value for value in choices.get(name, values) if value in values]
    if any("*" in str(name) for name in choices.get(_NAME, ())):
        draft.refuse(path, "namespace-selector", "A value with a * is no namespace's name.")
    elif choices.keys() == {_NAME}:
        draft.namespaces += choices[_NAME]
    elif prod(map(len, choices.values())) + len(draft.selectors) > MAX_DESTINATIONS:
        draft.refuse(path, "too-large", f"This needs more than {MAX_DESTINATIONS} destinations.")
    else:
        if not draft.selectors:
            draft.note(path, "follows-namespaces", _DIFFERENCES)
        for values in map(list, product(*choices.values())):
            wanted = dict(zip(choices, values, strict=True))
            draft.selectors.append({"namespace": wanted.pop(_NAME, "*"), "namespaceLabels": wanted})
