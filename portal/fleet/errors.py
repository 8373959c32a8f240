"""Why a pass over a cluster can fail, in the portal's own words."""

CLUSTER_ERRORS = {
    "connection-failed": "The API server refused or dropped the connection. Check its address.",
    "timeout": "The API server did not answer in time. Check the route from the workers to it.",
    "certificate-untrusted": "The API server's certificate does not verify. Check caData.",
    "credential-refused": "The API server refused the token. Submit the cluster with a new one.",
    "credential-unreadable": "The stored token was encrypted with another key. Submit it again.",
    "not-in-cluster": "The worker has no ServiceAccount of a pod, which inCluster needs. "
    "Run the workers in that cluster with their token mounted, or register it with a token.",
    "aws-refused": "The worker has no AWS identity, or may not assume the role. "
    "Check its IAM role, and the trust policy of roleArn.",
    "certificate-unusable": "TLS cannot use the client certificate. Give one with a longer key.",
    "permission-denied": "The token may not list ExternalSecrets. Check its role bindings.",
    "throttled": "The API server asked for fewer requests. The worker waits as long as it asks.",
    "server-error": "The API server answered with an error. Check its health.",
    "duplicate-cluster": "This cluster is registered under another name already. Remove this one.",
    "internal-error": "The worker failed during the pass. Its log has the place.",
}
NOT_OBSERVED = (
    "No worker has finished a pass over the cluster lately. "
    "Check that workers run, and that their clocks are right."
)


def explain_cluster_error(error: str) -> str:
    return CLUSTER_ERRORS.get(error, NOT_OBSERVED)
