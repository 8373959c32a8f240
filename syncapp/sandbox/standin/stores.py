"""Validates SecretStores and ClusterSecretStores, and opens them for ExternalSecrets."""

import base64
import re

from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, ApiError, path_of, resource_path
from syncapp.sandbox.standin.errors import SyncError, Unsupported
from syncapp.sandbox.standin.events import COMPONENT, EventRecorder
from syncapp.sandbox.standin.formats import duration_seconds, next_conditions, ready_condition
from syncapp.sandbox.standin.runtime import Key, Retry
from syncapp.sandbox.standin.vault_reader import VaultReader

CONTROLLER_CLASS = "default"
REVALIDATE_SECONDS = 300


class Stores:
    def __init__(self, api: AdminApi, api_version: str) -> None:
        self.api = api
        self._api_version = api_version
        self._events = EventRecorder(api)

    def reconcile(self, key: Key) -> float | None:
        store = self._get(key)
        if store is None or not _is_of_our_class(store):
            return None
        problem = "unable to create client"
        try:
            # Without a namespace, a cluster store's token is found beside each ExternalSecret.
            if namespace := key.namespace or _credential_ref(store).get("namespace"):
                reader = self._reader(store, namespace)
                problem = "unable to validate store"
                reader.check_token()
        except SyncError as error:
            self._events.record(store, "Warning", "InvalidProviderConfig", str(error))
            self._set_status(store, ready=False, reason="InvalidProviderConfig", message=problem)
            raise Retry from None
        self._events.record(store, "Normal", "Valid", "store validated")
        self._set_status(store, ready=True, reason="Valid", message="store validated")
        interval = store["spec"].get("refreshInterval", 0)
        seconds = duration_seconds(interval) if isinstance(interval, str) else float(interval)
        return seconds or REVALIDATE_SECONDS

    def is_of_another_class(self, ref: Json, namespace: str) -> bool:
        store = self._get(_key_of(ref, namespace))
        return store is not None and not _is_of_our_class(store)

    def open(self, ref: Json, namespace: str) -> VaultReader:
        """The reader for an ExternalSecret in `namespace`, if the store lets it have one."""
        key = _key_of(ref, namespace)
        if (store := self._get(key)) is None:
            raise SyncError(
                f'could not get {key.kind} "{key.name}", '
                f'{key.kind}.{ESO_GROUP} "{key.name}" not found'
            )
        if key.kind == "ClusterSecretStore" and not self._admits(store, namespace):
            raise SyncError(
                f'using cluster store "{key.name}" is not allowed from namespace "{namespace}": '
                "denied by spec.condition"
            )
        if ready_condition(store).get("status") != "True":
            raise SyncError(f'{key.kind} "{key.name}" is not ready')
        return self._reader(
            store, key.namespace or _credential_ref(store).get("namespace", namespace)
        )

    def _get(self, key: Key) -> Json | None:
        return self.api.get(resource_path(self._api_version, *key)) if key.name else None

    def _reader(self, store: Json, token_namespace: str) -> VaultReader:
        provider, ref = store["spec"]["provider"].get("vault"), _credential_ref(store)
        if log_in := provider["auth"].get("kubernetes"):
            reader = VaultReader(provider)
            jwt = self._account_token(ref, token_namespace)
            reader.log_in(log_in.get("mountPath", "kubernetes"), log_in["role"], jwt)
            return reader
        secret = self.api.get(resource_path("v1", "Secret", token_namespace, ref["name"]))
        if secret is None:
            raise SyncError(
                f'cannot get Kubernetes secret "{ref["name"]}" from namespace '
                f'"{token_namespace}": secrets "{ref["name"]}" not found'
            )
        if (token := secret.get("data", {}).get(ref.get("key"))) is None:
            raise SyncError(f'cannot find secret data for key: "{ref.get("key", "")}"')
        return VaultReader(provider, base64.b64decode(token).decode().strip())

    def _account_token(self, ref: Json, namespace: str) -> str:
        request = {
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"audiences": ref.get("audiences", []), "expirationSeconds": 600},
        }
        account = resource_path("v1", "ServiceAccount", namespace, ref["name"])
        try:
            return str(self.api.request("POST", f"{account}/token", request)["status"]["token"])
        except ApiError as error:
            raise SyncError(
                "cannot request Kubernetes service account token for service account "
                f'"{ref["name"]}": {error.message}'
            ) from None

    def _admits(self, store: Json, namespace: str) -> bool:
        if not (conditions := store["spec"].get("conditions")):
            return True
        metadata = self.api.request("GET", f"/api/v1/namespaces/{namespace}")["metadata"]
        return any(condition_admits(c, namespace, metadata.get("labels", {})) for c in conditions)

    def _set_status(self, store: Json, *, ready: bool, reason: str, message: str) -> None:
        status: Json = {
            "conditions": next_conditions(store, ready=ready, reason=reason, message=message)
        }
        if ready:
            status["capabilities"] = "ReadWrite"
        self.api.patch(f"{path_of(store)}/status", {"status": status}, field_manager=COMPONENT)


def condition_admits(condition: Json, namespace: str, labels: dict[str, str]) -> bool:
    selector = condition.get("namespaceSelector")
    return (
        namespace in condition.get("namespaces", [])
        or any(re.search(pattern, namespace) for pattern in condition.get("namespaceRegexes", []))
        or (selector is not None and _selects(selector, labels))
    )


def _selects(selector: Json, labels: dict[str, str]) -> bool:
    def holds(expression: Json) -> bool:
        value = labels.get(expression["key"])
        listed = value in expression.get("values", [])
        return {
            "In": listed,
            "NotIn": not listed,
            "Exists": value is not None,
            "DoesNotExist": value is None,
        }.get(expression["operator"], False)

    has_labels: bool = selector.get("matchLabels", {}).items() <= labels.items()
    return has_labels and all(map(holds, selector.get("matchExpressions", [])))


def _key_of(ref: Json, namespace: str) -> Key:
    kind = ref.get("kind") or "SecretStore"
    return Key(kind, namespace if kind == "SecretStore" else "", ref.get("name", ""))


def _is_of_our_class(store: Json) -> bool:
    return store["spec"].get("controller", "") in ("", CONTROLLER_CLASS)


def _credential_ref(store: Json) -> Json:
    """The service account that logs in, or else the Secret that has a token."""
    auth = store["spec"]["provider"].get("vault", {}).get("auth", {})
    if "kubernetes" in auth:
        ref = auth["kubernetes"].get("serviceAccountRef", {})
    else:
        ref = auth.get("tokenSecretRef", {})
    if "name" not in ref:
        raise Unsupported(
            "only Vault with auth.tokenSecretRef or auth.kubernetes.serviceAccountRef can be read"
        )
    return dict(ref)
