import pytest

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.policy.delivering import render
from portal.policy.mappings import mapping_warnings
from portal.policy.widening import widenings
from tests.documents.support import codes, estate_of
from tests.support import documents

EVERY = ["password", "uuid", "sshKey", "ecr"]
PLACE = Place("dev", "dev-1", "payments")
AWS = documents.backend(
    "aws",
    provider="aws-secrets-manager",
    vault=None,
    aws={"account": "111122223333", "region": "eu-west-1"},
    store={"managed": {}},
)


def generating(generator, **spec):
    defaults = {"backend": None, "data": None, "dataFrom": [{"generate": generator}]}
    return documents.mapping(**defaults | spec)


def estate(**identity):
    grant = {"name": "aws", "prefixes": ["pay/"]} | ({"identity": identity} if identity else {})
    tenant = documents.tenant(generators=EVERY)
    tenant["spec"]["backends"].append(grant)
    return estate_of(AWS, tenant)


def test_a_generator_needs_a_grant_which_is_a_widening():
    assert codes(generating({"uuid": {}})) == ["generator-not-granted"]
    assert codes(generating({"uuid": {}}), estate()) == []
    tenants = documents.tenant(), documents.tenant(generators=["uuid"])
    assert widenings(*map(parse_document, tenants)) == ["grants the generator uuid"]


def test_a_generated_value_gets_the_one_safe_combination():
    rendered = render(estate(), parse_document(generating({"password": {"length": 32}})), PLACE)
    [generator] = rendered.generators
    assert (generator["kind"], generator["spec"]) == ("Password", {"length": 32})
    assert rendered.spec["dataFrom"][0]["sourceRef"]["generatorRef"]["name"] == generator["name"]
    assert "secretStoreRef" not in rendered.spec
    assert rendered.spec["refreshPolicy"] == "CreatedOnce"
    assert (
        rendered.spec["target"].items() >= {"creationPolicy": "Orphan", "immutable": True}.items()
    )


@pytest.mark.parametrize(
    ("generator", "spec", "code"),
    [
        ({"password": {}}, {"refreshPolicy": "OnChange"}, "would-regenerate"),
        ({"sshKey": {}}, {"target": {"creationPolicy": "Owner"}}, "would-regenerate"),
        ({"uuid": {}}, {"target": {"immutable": False}}, "would-regenerate"),
        ({"uuid": {}, "password": {}}, {}, "invalid-value"),
        ({"webhook": {}}, {}, "unknown-field"),
        ({"password": {"length": 64}}, {}, "invalid-value"),
        ({"password": {"length": 8, "digits": 7}}, {}, "invalid-value"),
        ({"password": {"length": 10**6, "allowRepeat": True}}, {}, "invalid-value"),
        ({"sshKey": {"keySize": 8192}}, {}, "invalid-value"),
        (
            {"uuid": {}},
            {"target": {"template": {"data": {"a": "{{ .password }}"}}}},
            "undeclared-key",
        ),
        ({"ecr": {}}, {"refreshInterval": "12h"}, "token-expires"),
        ({"ecr": {}}, {"refreshPolicy": "OnChange"}, "token-expires"),
        ({"ecr": {}}, {"target": {"immutable": True}}, "token-expires"),
        ({"ecr": {"role": "arn:aws:iam::111122223333:role/admin"}}, {}, "unknown-field"),
        ({"ecr": {"auth": {}}}, {}, "unknown-field"),
    ],
)
def test_refused(generator, spec, code):
    assert codes(generating(generator, **spec), estate(role="pay")) == [code]


def test_a_token_and_a_password_cannot_share_a_secret():
    sources = [{"generate": {"ecr": {}}}, {"generate": {"password": {}}}]
    assert codes(generating({}, dataFrom=sources), estate(role="pay")) == ["token-expires"]


@pytest.mark.parametrize(
    ("identity", "log_in"),
    [
        ({"role": "pay-${environment}"}, {"role": "arn:aws:iam::111122223333:role/pay-dev"}),
        (
            {"role": "pay", "serviceAccount": "reader"},
            {"auth": {"jwt": {"serviceAccountRef": {"name": "reader"}}}},
        ),
    ],
)
def test_a_token_is_made_under_the_tenants_identity(identity, log_in):
    [generator] = render(
        estate(**identity), parse_document(generating({"ecr": {}})), PLACE
    ).generators
    assert generator["spec"] == {"region": "eu-west-1"} | log_in


@pytest.mark.parametrize("identity", [{}, {"role": "pay", "externalId": "abc"}])
def test_a_token_is_never_made_as_the_operator(identity):
    assert codes(generating({"ecr": {}}), estate(**identity)) == ["no-identity"]
    document = parse_document(generating({"ecr": {}}))
    assert render(estate(**identity), document, PLACE).generators == []


def test_the_plan_says_that_each_place_differs_and_that_keys_beside_it_are_read_once():
    document = parse_document(documents.mapping(dataFrom=[{"generate": {"uuid": {}}}]))
    warned = {warning.code for warning in mapping_warnings(estate(), document, None)}
    assert warned == {"generated-in-each-place", "keys-read-once"}
