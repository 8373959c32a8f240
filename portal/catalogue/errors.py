"""Why a listing can fail, in the portal's own words."""

CATALOGUE_ERRORS = {
    "connection-failed": "The service refused or dropped the connection. Check its address.",
    "timeout": "The service did not answer in time. Check the route from the workers to it.",
    "certificate-untrusted": "The service's certificate does not verify. Check caData.",
    "credential-missing": "The worker has nothing to log in with. Submit the credential, or for "
    "ambient and kubernetes log-ins check the worker's own identity and PORTAL_VAULT_JWT_FILE.",
    "credential-unreadable": "The credential was encrypted with another key. Submit it again.",
    "credential-refused": "The service refused the log-in. Check the role and the credential.",
    "access-denied": "The log-in may not list or describe keys. Give it the portal's policy.",
    "wrong-account": "The log-in's AWS account, or the GCP project's number, is not the backend's.",
    "wrong-mount": "Vault has no KV engine of this version at this mount. Check both.",
    "throttled": "The service asked for fewer requests. The worker tries again later.",
    "too-many-keys": "The backend has more keys than a catalogue holds.",
    "server-error": "The service answered with an error, or a redirect. Check its health.",
    "internal-error": "The worker failed during the listing. Its log has the place.",
}
