"""Each provider's failures get a cause, whatever the key, the property or the value is."""

import pytest

from portal.mappings.states import EXPLANATIONS, Cause
from syncapp.kube.failure_texts import classify_message


def vault(status, text):
    return (
        "cannot read secret data from Vault: Error making API request.\n\n"
        f"URL: GET https://vault/v1/secret/data/NAME\nCode: {status}. Errors:\n\n* {text}"
    )


def aws(text, status=400):
    return (
        "operation error Secrets Manager: GetSecretValue, https response error "
        f"StatusCode: {status}, RequestID: 7c1d, {text}"
    )


def gcp(code, text):
    return (
        f"unable to access Secret from SecretManager Client: rpc error: code = {code} desc = {text}"
    )


def azure(status, rest=""):
    return (
        f"keyvault.BaseClient#GetSecret: Failure responding to request: StatusCode={status} -- "
        f"Original Error: autorest/azure: Service returned an error. Status={status} {rest}"
    )


def new_azure(status, body="{}"):
    return f"GET https://a.vault.azure.net/secrets/NAME/\n----\nRESPONSE {status}\n----\n{body}"


REWRITE = "error applying rewrite to keys: failed rewrite operation[0]: "
IBM_LOG_IN = "An error occurred while performing the 'authenticate' step: "

# NAME stands for a key, and TEXT for a property, a Secret's key or a value.
OF_AN_ENTRY = {
    "key-missing": [
        "Secret does not exist",
        "secret not found",
        "Not Found",
        aws("ResourceNotFoundException: Secrets Manager can't find the specified secret."),
        aws("ParameterVersionNotFound: Systems Manager could not find version 9 of NAME."),
        gcp("NotFound", "Secret [projects/1/secrets/NAME] not found or has no versions."),
    ],
    "key-disabled": [
        aws("InvalidRequestException: You can't do this because it was marked for deletion."),
        aws("InvalidRequestException: You tried it on a secret that's currently marked deleted."),
        gcp("FailedPrecondition", "Secret Version [p/NAME/versions/3] is in DISABLED state."),
        gcp("FailedPrecondition", "Secret Version [p/NAME/versions/3] is in DESTROYED state."),
        azure(403, 'Code="Forbidden" Message="No." InnerError={"code":"SecretDisabled"}'),
        new_azure("403: 403 Forbidden", '{"innererror": {\n "code": "SecretDisabled"}}'),
    ],
    "property-missing": [
        'cannot find secret data for key: "TEXT"',
        "key TEXT does not exist in secret NAME",
        "label with key TEXT does not exist in secret NAME",
        "property TEXT does not exist in key NAME",
        "tag TEXT does not exist",
    ],
    "value-undecodable": [
        "error applying decoding strategy Base64 to data: failure decoding key TEXT: illegal",
        "invalid character 'd' looking for beginning of value",
        "json: cannot unmarshal number into Go value of type map[string]interface {}",
        "unable to unmarshal secret NAME: unexpected end of JSON input",
        "error unmarshalling json data: invalid character 'x'",
        REWRITE + "merge failed with failed to unmarshal JSON: invalid character 'i'",
    ],
    "reference-invalid": [
        REWRITE + "regexp failed with failed to compile: error parsing regexp: `TEXT`",
        "error getting all secrets: could not compile find.name.regexp [TEXT]: error parsing",
        "remoteRef.property required for secret type username_password",
        "failed to fetch the secret, secret group name is missing",
        "unknown secret type NAME",
        aws("api error ValidationException: Invalid name."),
    ],
    "secret-key-invalid": [
        "invalid secret keys (TIP: use rewrite or conversionStrategy to change keys): TEXT",
        "error applying conversion strategy  to keys: secret name collision: TEXT",
        REWRITE + "merge failed with conflicts: TEXT",
    ],
    "access-denied": [
        vault(403, "permission denied"),
        "unable to log in to auth method: " + vault(400, 'invalid role name "TEXT"'),
        aws("api error AccessDeniedException: User: u may not read resource: NAME because"),
        aws("DecryptionFailure: Secrets Manager can't decrypt the protected secret text"),
        gcp("Unauthenticated", "Request had invalid authentication credentials."),
        gcp("PermissionDenied", "Permission 'secretmanager.versions.access' denied"),
        azure(401),
        azure(403, 'Code="Forbidden" Message="TEXT"'),
        new_azure("403: 403 Forbidden"),
        IBM_LOG_IN + "Provided API key could not be found.",
        "Forbidden",
    ],
    "throttled": [
        vault(429, 'request path "NAME": rate limit quota exceeded'),
        aws("api error ThrottlingException: Rate exceeded"),
        gcp("ResourceExhausted", "Quota exceeded"),
        azure(429),
        new_azure("429: 429 Too Many Requests"),
        "Too Many Requests",
    ],
    "backend-unreachable": [
        vault(503, "Vault is sealed"),
        'cannot read secret data from Vault: Get "https://vault/v1/NAME": EOF',
        'unable to log in to auth method: Put "https://vault/v1/auth": dial tcp: i/o timeout',
        aws("InternalServiceError: Try again.", status=500),
        gcp("Unavailable", "connection error"),
        azure(0, 'Get "https://a.vault.azure.net/secrets/NAME": dial tcp: no such host'),
        IBM_LOG_IN + 'Post "https://iam/identity/token": context deadline exceeded',
    ],
    "store-misconfigured": [
        "failed to find data field",
        'cannot get Kubernetes secret "NAME" from namespace "a": secrets "NAME" not found',
    ],
    "store-missing": ['could not get SecretStore "NAME", SecretStore.a.io "NAME" not found'],
    "unknown": ['the provider has something new to say of NAME and "TEXT"'],
}
OF_THE_SECRET = {
    "secret-invalid": [
        'Secret "a" is invalid: data[.dockerconfigjson]: Invalid value: "TEXT": invalid character',
        'Secret "a" is invalid: [data[tls.crt]: Required value, data[tls.key]: Required value]',
        'unable to update secret a: Secret "a" is invalid: data: Too long: may not be more',
    ],
    "secret-key-invalid": [
        'Secret "a" is invalid: data[TEXT]: Invalid value: "TEXT": a valid config key must consist'
    ],
    "target-immutable": [
        "unable to update secret a: secret is immutable",
        'unable to update secret a: Secret "a" is invalid: type: Invalid value: "kubernetes.io/tls"'
        ": field is immutable",
    ],
    "secret-forbidden": [
        'secrets "a" is forbidden: exceeded quota: q, requested: secrets=1',
        'secrets is forbidden: User "eso" cannot create resource "secrets"',
        'admission webhook "policy.example" denied the request: TEXT',
    ],
    "template-error": ["unable to mutate secret a: could not apply template: error: TEXT"],
}
MISLEADING = [
    ("db", "password"),
    ("ThrottlingException", "permission denied"),
    ("Forbidden", "Secret does not exist"),
    ("SecretDisabled", "could not apply template"),
    ("AccessDenied", "field is immutable"),
    ("ResourceNotFoundException", "Code: 429. dial tcp"),
]


def cases(table):
    return [(cause, text) for cause, texts in table.items() for text in texts]


@pytest.mark.parametrize(("cause", "error"), cases(OF_AN_ENTRY))
def test_an_entry_fails(cause, error):
    for key, text in MISLEADING:
        for start, entry in (
            (f"error processing spec.data[1] (key: {key})", "spec.data[1]"),
            (f"error retrieving secret at .data[1], key: {key}", "spec.data[1]"),
            ("error processing spec.dataFrom[0].extract", "spec.dataFrom[0]"),
        ):
            message = f"{start}, err: {error}".replace("NAME", key).replace("TEXT", text)
            assert classify_message(message) == (cause, entry), message


@pytest.mark.parametrize(("cause", "error"), cases(OF_THE_SECRET))
def test_the_secret_cannot_be_written(cause, error):
    for _, text in MISLEADING:
        assert classify_message(error.replace("TEXT", text)) == (cause, "")


def test_every_cause_is_explained():
    assert set(EXPLANATIONS) == set(Cause) - {Cause.NONE}
