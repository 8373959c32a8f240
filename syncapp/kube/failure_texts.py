"""Names the cause of a failure from the text of ESO's Event, which can quote a secret value.

The texts are those of ESO, the API server, and those that each provider lists. Each
gives its own words before any name or value, so the phrase that comes first decides.
"""

import re

from portal.mappings.states import Cause
from portal.providers import PROVIDERS

_LONGEST = 4000
# The second form is that of ESO 0.9.
_ENTRY = re.compile(
    r"error (?:processing spec|retrieving secret at )(\.data(?:From)?\[[0-9]{1,4}\])"
    r"(?: \(key: .*?\)|, key: .*?|[.\w]*), err: ",
    re.DOTALL,
)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_INVALID_SECRET = r'(?:[\w .-]+: )?Secret "[^"]*" is invalid: \[?'
_REWRITE = r"error applying rewrite to keys: (?:failed rewrite operation\[\d+\]: )?"
_STATUS = r"(?:Code: |StatusCode=|RESPONSE |status code:? )"

# These have a name in the middle, so they are matched at the start of the text as it is.
_OPENINGS = (
    (Cause.PROPERTY_MISSING, r"(?:(?:label|annotation) with )?key .* does not exist in secret"),
    (Cause.TARGET_IMMUTABLE, _INVALID_SECRET + r"(?:type|data|immutable): [^,]*field is immutable"),
    (Cause.SECRET_KEY_INVALID, _INVALID_SECRET + rf"data\[.*?\]: [^:]*: {_QUOTED}: a valid config"),
    (Cause.SECRET_INVALID, _INVALID_SECRET),
    *((Cause(c), opening) for p in PROVIDERS.values() for c, opening in p.failure_openings),
)

# These are looked for once quoted text, paths and addresses are gone. None is a lone word that a
# key could be called. Of two that start at the same place, the upper one wins.
_PHRASES = (
    # ESO's own steps.
    (Cause.TEMPLATE_ERROR, r"could not (?:apply|execute) template"),
    (Cause.TARGET_OWNED, r"is (?:already )?owned by another|failed to take ownership"),
    (Cause.TARGET_OWNED, r"could not set controller reference"),
    (Cause.TARGET_IMMUTABLE, r"(?:secret|target|field) is immutable"),
    (Cause.STORE_MISSING, r'could not get (?:Cluster)?SecretStore "",.* not found'),
    (Cause.STORE_NOT_READY, r'SecretStore "" is not ready'),
    (Cause.STORE_DENIES_NAMESPACE, r"denied by spec\.condition"),
    (Cause.SECRET_KEY_INVALID, r"invalid secret keys|error applying conversion strategy"),
    (Cause.SECRET_KEY_INVALID, _REWRITE + "merge failed with conflicts"),
    (Cause.VALUE_UNDECODABLE, _REWRITE + "merge failed with failed to unmarshal"),
    (Cause.REFERENCE_INVALID, _REWRITE + r"|could not compile find|unable to get generator"),
    (Cause.VALUE_UNDECODABLE, r"(?:error applying|could not apply) decoding strategy"),
    (Cause.VALUE_UNDECODABLE, r'fetched secret value for key "" contains null bytes'),
    # The API server, when ESO writes the Secret.
    (Cause.NAMESPACE_MISSING, r'secrets "" is forbidden: unable to create new content'),
    (Cause.SECRET_FORBIDDEN, r'^(?:unable to update secret \S+ )?secrets (?:"" )?is forbidden'),
    (Cause.SECRET_FORBIDDEN, r'admission webhook "" denied|failed calling webhook'),
    # What several of ESO's providers say.
    (Cause.KEY_MISSING, r"secret does not exist|secret not found"),
    (Cause.VALUE_UNDECODABLE, r"unable to unmarshal secret|(?:error|failed to) unmarshall"),
    (Cause.VALUE_UNDECODABLE, r"^invalid character '|json: cannot unmarshal|end of JSON input"),
    (Cause.VALUE_UNDECODABLE, r"invalid secret received|unable to extract the fetched secret"),
    (Cause.REFERENCE_INVALID, r"unexpected find operator|cannot get use dataFrom|^not implemented"),
    (Cause.STORE_MISCONFIGURED, r"cannot (?:get|read|request) Kubernetes (?:secret|service)"),
    (Cause.STORE_MISCONFIGURED, r'serviceaccounts? "" not found|no valid auth|in store config'),
    (Cause.STORE_MISCONFIGURED, r"missing environment variables"),
    # HTTP, as the SDKs of Vault, AWS and Azure print it. IBM's may give only the status's name.
    (Cause.THROTTLED, _STATUS + r"429|too many requests|rate exceeded|rate limit exceeded"),
    (Cause.ACCESS_DENIED, _STATUS + r"40[13]|(?:^|40[13] )(?:Forbidden|Unauthorized)\b"),
    (Cause.ACCESS_DENIED, r"permission denied|access (?:is )?denied|not authorized"),
    (Cause.KEY_MISSING, r"^Not Found|(?:StatusCode=|RESPONSE )404"),
    (Cause.BACKEND_UNREACHABLE, _STATUS + r"5\d\d|^(?:Service Unavailable|Bad Gateway)"),
    (Cause.BACKEND_UNREACHABLE, r"^(?:Internal Server Error|Gateway Timeout)"),
    *((Cause(c), phrase) for p in PROVIDERS.values() for c, phrase in p.failure_phrases),
    # Go's network errors.
    (Cause.BACKEND_UNREACHABLE, r"(?:dial|read|write) tcp|no such host|deadline exceeded"),
    (Cause.BACKEND_UNREACHABLE, r'connection (?:refused|reset)|TLS handshake|"": (?:EOF|tls:)'),
    (Cause.BACKEND_UNREACHABLE, r"x509: certificate|Client\.Timeout exceeded"),
)

# A log-in also fails when the backend is down, so these count only if nothing else does.
_LOG_IN = re.compile(
    r"unable to log in|invalid vault credentials|'authenticate' step|Failed to refresh the Token"
    r"|Credential:? authentication failed|failed to refresh cached credentials"
    r"|unable to get credentials|cannot fetch token"
)


def classify_message(message: str) -> tuple[Cause, str]:
    """Return the cause, and the entry of the spec that failed if the message names one."""
    message = message[:_LONGEST]
    if entry := _ENTRY.match(message):
        return _cause_of(message[entry.end() :]), f"spec{entry[1]}"
    return _cause_of(message), ""


def _cause_of(error: str) -> Cause:
    for cause, opening in _OPENINGS:
        if re.match(opening, error, re.DOTALL):
            return cause
    words = " ".join(word for word in re.sub(_QUOTED, '""', error).split() if "/" not in word)
    found = [
        (match.start(), rank, cause)
        for rank, (cause, phrase) in enumerate(_PHRASES)
        if (match := re.search(phrase, words, re.IGNORECASE))
    ]
    if found:
        return min(found)[2]
    return Cause.ACCESS_DENIED if _LOG_IN.search(words) else Cause.UNKNOWN
