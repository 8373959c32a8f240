"""A ClusterExternalSecret's selectors, as destinations."""

import pytest

from tests.convert.test_eso import converted, external_secret

NAME = "kubernetes.io/metadata.name"


def one_of(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def selecting(*selectors):
    inner = external_secret()
    spec = {"externalSecretSpec": inner["spec"], "namespaceSelectors": list(selectors)}
    return converted(inner | {"kind": "ClusterExternalSecret", "spec": spec})


@pytest.mark.parametrize(
    ("selectors", "destinations"),
    [
        ([{}], ["*"]),
        (
            [{"matchLabels": {"a": "1", "b": "2"}}, {"matchLabels": {"c": "3"}}],
            ["* with a=1,b=2", "* with c=3"],
        ),
        ([{"matchLabels": {NAME: "shop", "a": "1"}}], ["shop with a=1"]),
        (
            [{"matchLabels": {"a": "1"}, "matchExpressions": [one_of("b", "x", "y")]}],
            ["* with a=1,b=x", "* with a=1,b=y"],
        ),
        ([{"matchExpressions": [one_of("b", "x", "y"), one_of("b", "y", "z")]}], ["* with b=y"]),
    ],
)
def test_the_same_namespaces_are_chosen(selectors, destinations):
    conversion = selecting(*selectors)
    assert [d.selector for d in conversion.documents[0].spec.destinations] == destinations
    assert "follows-namespaces" in {note.code for note in conversion.notes}


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ({"matchExpressions": [one_of("a", operator="Exists")]}, "no counterpart to Exists"),
        ({"matchExpressions": [one_of("a", "1", operator="NotIn")]}, "no counterpart to NotIn"),
        ({"matchExpressions": [one_of(key, *"abcdefg") for key in "xyz"]}, "more than 200"),
        (
            {"matchLabels": {"a": "1"}, "matchExpressions": [one_of("a", "2")]},
            "chooses no namespace",
        ),
        ({"matchLabels": {NAME: "shop-*", "a": "1"}}, "no namespace's name"),
        ({"matchLabels": ["a"]}, "is a map"),
        ({"matchLabel": {"a": "1"}}, "has matchLabels"),
    ],
)
def test_any_other_is_refused_and_never_widened(selector, words):
    conversion = selecting(selector)
    assert (conversion.documents, words in conversion.problems[0].message) == ([], True)
