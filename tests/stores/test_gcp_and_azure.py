"""Their stores, and the scripts that bind each tenant's identity, as a shell runs them."""

import json
import os
import subprocess
import sys

import pytest

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.policy.tenant_stores import TenantStore
from portal.refusals import Refusal
from portal.stores.queries import policies_for
from tests.stores.support import (
    AWS,
    IBM_INSTANCE,
    ON_AZURE,
    ON_GCP,
    POOL,
    grant,
    managed_azure,
    managed_gcp,
    payments,
)
from tests.web.pages import visit

FEDERATED = {"workloadIdentityProvider": f"{POOL}/providers/${{cluster}}"}
ISSUER = "https://westeurope.oic.prod-aks.azure.com/tenant/cluster/"
NAMESPACES = [{"environment": "dev", "names": ["payments"]}]


def store_of(backend, identity):
    name = backend["metadata"]["name"]
    tenant = parse_document(payments(grant(name, identity))).spec
    return TenantStore.of(tenant, name, parse_document(backend).spec.route("dev"), "dev")


def provider_of(backend, identity):
    return store_of(backend, identity).spec(Place("dev", "dev-1", "payments"))["provider"]


def test_a_gcp_store_names_the_tenants_account_and_both_audiences():
    account, audience = {"name": "reader-dev"}, f"//iam.googleapis.com/{POOL}/providers/dev-1"

    assert provider_of(managed_gcp(), ON_GCP) == {
        "gcpsm": {
            "projectID": "acme-prod",
            "auth": {"workloadIdentity": {"serviceAccountRef": account}},
        }
    }
    assert provider_of(managed_gcp(managed=FEDERATED), ON_GCP)["gcpsm"]["auth"] == {
        "workloadIdentityFederation": {
            "audience": audience,
            "serviceAccountRef": account | {"audiences": [audience]},
        }
    }


def test_an_azure_store_has_the_tenant_id_and_its_account_only_the_client_id():
    assert provider_of(managed_azure(), ON_AZURE)["azurekv"] == {
        "vaultUrl": "https://acme.vault.azure.net",
        "tenantId": IBM_INSTANCE,
        "authType": "WorkloadIdentity",
        "serviceAccountRef": {"name": "reader"},
    }
    account = store_of(managed_azure(), ON_AZURE).prerequisite("payments")["metadata"]
    assert account["annotations"] == {"azure.workload.identity/client-id": ON_AZURE["clientId"]}


def with_aws_block(backend):
    return backend | {"spec": backend["spec"] | {"aws": AWS}}


@pytest.mark.parametrize(
    ("backend", "identity", "field"),
    [
        (managed_gcp(), {"role": "reader"}, "identity.role"),
        (managed_gcp(), ON_AZURE, "identity.clientId"),
        (managed_azure(), ON_GCP, "identity.clientId"),
        (managed_azure(), {"clientId": ON_AZURE["clientId"]}, "identity.serviceAccount"),
        (managed_azure(url="http://acme.vault.azure.net"), ON_AZURE, "spec.azure.vaultUrl"),
        (managed_azure(managed=FEDERATED), ON_AZURE, "managed.workloadIdentityProvider"),
        (with_aws_block(managed_gcp()), ON_GCP, "spec.aws"),
    ],
)
def test_what_would_read_as_the_operator_or_elsewhere_is_refused(portal, backend, identity, field):
    tenant = payments(grant(backend["metadata"]["name"], identity, prefixes=["pay--"]))
    with pytest.raises(Refusal) as refusal:
        portal.apply("admin", backend, tenant)
    assert any(problem.field.endswith(field) for problem in refusal.value.problems)


def test_one_gke_account_for_two_environments_is_warned_of(portal):
    def codes(identity):
        tenant = payments(grant("gcp", identity, prefixes=["pay_${environment}_"]))
        return {
            w["code"] for w in portal.apply("admin", managed_gcp(), tenant, dry_run=True).warnings
        }

    assert "shared-identity" in codes({"serviceAccount": "reader"})
    assert "shared-identity" not in codes(ON_GCP)


@pytest.fixture
def commands_of(portal, tmp_path):
    """Run a tenant's script, and return the arguments that it gave gcloud or az."""
    for name in ("gcloud", "az"):
        (tmp_path / name).write_text(
            f"#!{sys.executable} -S\nimport json, sys\n"
            "print(json.dumps(sys.argv[1:]), file=sys.stderr); print('VAULT')"
        )
        (tmp_path / name).chmod(0o700)

    def run(backend, identity, environment=None, **granted):
        tenant = payments(
            grant(backend["metadata"]["name"], identity, **granted), namespaces=NAMESPACES
        )
        portal.apply("admin", backend, tenant)
        [policy] = policies_for(portal.actor("admin"), "payments")
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"} | (environment or {})
        done = subprocess.run(
            ["sh", "-c", policy.files[0].content], env=env, capture_output=True, check=True
        )
        return [json.loads(line) for line in done.stderr.splitlines()]

    return run


def test_gcp_binds_a_prefix_by_the_projects_number_and_a_key_by_itself(commands_of):
    granted = {"prefixes": ["pay_${environment}_"], "keys": ["shared"]}
    clusters = {"CLUSTER_PROJECT": "fleet", "CLUSTER_PROJECT_NUMBER": "42"}
    role = "--role=roles/secretmanager.secretAccessor"
    member = f"--member=principal://iam.googleapis.com/{POOL}.svc.id.goog/subject/ns/payments/sa/reader-dev"
    start = "projects/123456789012/secrets/pay_dev_"
    condition = f'--condition=expression=resource.name.startsWith("{start}"),title=pay_dev_'

    assert commands_of(managed_gcp(), ON_GCP, clusters, **granted) == [
        ["projects", "add-iam-policy-binding", "acme-prod", role, condition, member],
        ["secrets", "add-iam-policy-binding", "projects/acme-prod/secrets/shared", role, member],
    ]


def test_outside_gke_the_member_is_the_pools_subject(commands_of):
    [command] = commands_of(managed_gcp(managed=FEDERATED), ON_GCP, prefixes=["pay_"])

    subject = "system:serviceaccount:payments:reader-dev"
    assert command[-1] == f"--member=principal://iam.googleapis.com/{POOL}/subject/{subject}"


def test_azure_confines_the_role_in_lower_case_and_trusts_each_cluster(commands_of):
    backend = managed_azure(managed={"oidcIssuers": {"dev-1": ISSUER}})
    identity = {"IDENTITY_NAME": "payments", "RESOURCE_GROUP": "group"}

    _, assignment, credential = commands_of(
        backend, ON_AZURE, identity, prefixes=["Pay--"], keys=["secret/Shared"]
    )

    assert assignment[3:7] == ["--assignee", ON_AZURE["clientId"], "--scope", "VAULT"]
    name = "@Resource[Microsoft.KeyVault/vaults/secrets:name]"
    assert assignment[-1] == (
        "((!(ActionMatches{'Microsoft.KeyVault/vaults/secrets/getSecret/action'})) OR "
        f"({name} StringStartsWith 'pay--' OR {name} StringEquals 'shared'))"
    )
    assert credential[-6:-2] == [
        "--issuer",
        ISSUER,
        "--subject",
        "system:serviceaccount:payments:reader",
    ]


def test_both_are_registered_through_the_form(portal):
    typed = {
        "gcp-secret-manager": {"spec.gcp.project": "acme-prod", "spec.gcp.projectNumber": "42"},
        "azure-key-vault": {
            "spec.azure.vaultUrl": "https://acme.vault.azure.net",
            "spec.azure.tenantId": IBM_INSTANCE,
        },
    }
    for provider, fields in typed.items():
        named = {"metadata.name": provider, "spec.provider": provider, "spec.store.managed": "on"}
        page = visit(portal, "admin", "/new/backend/").press("Save", named | fields)
        assert page.path == f"/backends/{provider}/"
        assert next(iter(fields.values())) in page.text
