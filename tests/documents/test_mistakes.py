"""Mappings that are well formed, and that ESO would not deliver as they read."""

import pytest

from portal.documents.mapping import Rewrite
from portal.documents.parsing import parse_document
from portal.policy.mappings import mapping_warnings
from portal.policy.mistakes import mistakes_in
from portal.policy.regexps import rewritten
from tests.documents.support import backend_of, codes, estate_granting, estate_of
from tests.support import documents

KEY = "payments/dev/db"


def rewriting(source, target):
    rewrite = [{"regexp": {"source": source, "target": target}}]
    return documents.mapping(dataFrom=[{"extract": {"key": KEY}, "rewrite": rewrite}])


def finding(**find):
    return documents.mapping(data=[], dataFrom=[{"find": {"path": "payments"} | find}])


def warnings(mapping, before=None, *extra):
    estate = estate_of(documents.tenant(), *extra)
    found = mapping_warnings(estate, parse_document(mapping), before and parse_document(before))
    return {warning.code: warning for warning in found}


@pytest.mark.parametrize(
    ("provider", "by_name", "by_both"),
    [
        ("vault", [], ["find-ignores-tags"]),
        ("aws-parameter-store", [], ["find-ignores-tags"]),
        ("gcp-secret-manager", [], ["find-ignores-tags"]),
        ("aws-secrets-manager", [], []),
        ("azure-key-vault", ["find-ignores-path"], ["find-ignores-path"]),
        ("other", ["find-ignores-path"], ["find-ignores-path"]),
    ],
)
def test_a_find_is_refused_where_it_reaches_more_than_it_says(provider, by_name, by_both):
    estate = estate_granting(provider, prefixes=["*"], allowFind=True)
    find = {"path": "/pay" if "parameter" in provider else "pay", "name": {"regexp": "db"}}

    assert codes(finding(**find), estate) == by_name
    assert codes(finding(**find, tags={"team": "pay"}), estate) == by_both


def test_ibm_is_not_asked_for_a_part_that_it_would_deliver_whole():
    estate = estate_granting("ibm-secrets-manager", prefixes=["pay/"])

    def reading(key, **reference):
        data = [{"secretKey": "value", "remoteRef": {"key": key, **reference}}]
        return codes(documents.mapping(data=data), estate)

    assert reading("pay/service_credentials/db", property="host") == ["property-ignored"]
    assert reading("pay/kv/db", metadataPolicy="Fetch") == ["metadata-policy-ignored"]
    assert reading("pay/kv/db", property="host") == reading("pay/arbitrary/db") == []
    with_metadata = [{"extract": {"key": "pay/kv/db", "metadataPolicy": "Fetch"}}]
    assert codes(documents.mapping(data=[], dataFrom=with_metadata), estate) == []


@pytest.mark.parametrize(
    ("source", "target", "advice"),
    [
        ("(.*)", "DB_$1_RO", "Write ${1}_RO."),
        ("(?P<name>.*)", "$name_RO", "Write ${name}_RO."),
        ("(.*)", "${2}", "Use one of ${1}."),
        ("(.*)", "$01", "Write ${0}1."),
        (".*", "$1", "${0} for the whole match."),
        ("(.*)", r"DB_\1", "Write ${1}."),
        ("(.*)", "${environment}_${1}", "only in a key and in a find's path."),
    ],
)
def test_a_rewrite_names_only_groups_that_exist(source, target, advice):
    mapping = rewriting(source, target)
    (mistake,) = mistakes_in(parse_document(mapping), "vault")

    assert codes(mapping) == ["unknown-group"]
    assert mistake.field == "spec.dataFrom[0].rewrite[0].regexp.target"
    assert mistake.message.endswith(advice)


@pytest.mark.parametrize("pattern", ["*", "(", "a(?=b)", r"(a)\1", r"a\Z", r"\C", "a{1001}", "a++"])
def test_a_regexp_that_go_refuses_is_refused(pattern):
    estate = estate_granting(prefixes=["*"], allowFind=True)

    assert codes(rewriting(pattern, "x")) == ["invalid-regexp"]
    assert codes(finding(name={"regexp": pattern}), estate) == ["invalid-regexp"]


@pytest.mark.parametrize(
    "pattern", ["", r"\pL+\z", "(?<name>a)", r"\Q*\C\E", r"\\C", "a(?i)b", "(?U)a+", r"\pL{1000}"]
)
def test_a_regexp_that_go_accepts_is_accepted(pattern):
    assert codes(rewriting(pattern, "${0}_$0-x")) == []


@pytest.mark.parametrize(
    ("source", "target", "key"),
    [("(.*)", "${1}_RO", "db-user_RO"), ("^", "x_", "x_db-user"), ("-*", "_", "_d_b_u_s_e_r_")],
)
def test_names_are_rewritten_as_go_rewrites_them(source, target, key):
    assert rewritten("db-user", [Rewrite(regexp={"source": source, "target": target})]) == key


def typed(kind, *keys, template=None, policy=None, **spec):
    data = [{"secretKey": key, "remoteRef": {"key": KEY}} for key in keys]
    template = {"type": f"kubernetes.io/{kind}"} | (template or {})
    target = {"template": template, "creationPolicy": policy}
    return documents.mapping(data=data, target=target, **spec)


def test_a_type_needs_its_keys_where_they_can_be_known():
    extract, chain = [{"extract": {"key": KEY}}], {"data": {"tls.crt": "{{ .chain }}"}}
    for mapping in (
        typed("tls", "tls.crt"),
        typed("dockerconfigjson", "config.json"),
        typed("basic-auth", "user"),
        typed("ssh-auth", "id_rsa", policy="Orphan"),
        typed("tls", "chain", "tls.key", template=chain),
        typed("tls", template=chain, dataFrom=extract),
    ):
        assert codes(mapping) == ["type-needs-keys"]
    for mapping in (
        typed("tls", "tls.crt", "tls.key"),
        typed("basic-auth", "password"),
        typed("tls", "chain", "tls.key", template=chain | {"mergePolicy": "Merge"}),
        typed("tls", dataFrom=extract),
        typed("tls", "tls.crt", policy="Merge"),
    ):
        assert codes(mapping) == []


def test_a_variable_that_is_not_filled_in_is_a_warning():
    def with_template(text):
        return documents.mapping(target={"template": {"data": {"url": text}}})

    mapping = with_template("db.${environment}.internal/{{ .password }}")
    warning = warnings(mapping)["variable-not-expanded"]

    assert codes(mapping) == []
    assert warning.field == "spec.target.template.data.url"
    assert warning.message.startswith("${environment} will reach the cluster as written")
    assert "variable-not-expanded" not in warnings(with_template("${HOME}/{{ .password }}"))
    assert "variable-not-expanded" in warnings(rewriting("^${namespace}-", ""))


def test_a_property_of_an_azure_certificate_is_a_warning():
    azure = backend_of("azure-key-vault")

    assert "property-ignored" in warnings(documents.mapping(key="cert/web"), None, azure)
    assert "property-ignored" not in warnings(documents.mapping(key="secret/web"), None, azure)


def test_setting_immutable_with_new_content_is_a_warning():
    before, frozen = documents.mapping(), {"immutable": True}
    both = warnings(documents.mapping(key="payments/dev/other", target=frozen), before)

    assert "keeps its old values" in both["secret-cannot-change"].message
    assert "secret-cannot-change" not in warnings(documents.mapping(target=frozen), before)
