"""The OperatorProfile document."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from portal.documents.fields import Labels, Name, ObjectName, Schema, Screened, Trimmed, matching
from portal.documents.platform.base import Description, PlatformDocument
from portal.documents.platform.managed import ControllerClass
from portal.documents.problems import Violation
from portal.operators.cluster_roles import OPERATOR_NAMESPACE
from portal.operators.instances import DEFAULT_CLASS, Instance
from portal.operators.overlay import Overlay, overlaid
from portal.operators.parts import (
    MAX_RELEASE_NAME,
    Annotations,
    Chart,
    Image,
    ReleaseName,
    Toleration,
    release_number,
)

ESO = "external-secrets"
RELOADER = "reloader"

_SELECTOR_LABELS = {"app.kubernetes.io/name", "app.kubernetes.io/instance"}
# The rules for several operators rest on these, so an overlay may not change them unseen.
_FIELDS_FOR_VALUES = {
    "controllerClass": "controllerClass",
    "scopedNamespace": "scopedNamespace",
    "scopedRBAC": "scopedNamespace",
    "namespaceOverride": "namespace",
}

_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_VALUE = r"[-A-Za-z0-9_.]*"
_TERM = rf"(!{_KEY}|{_KEY}( ?(==?|!=) ?{_VALUE}| (in|notin) ?\({_VALUE}(, ?{_VALUE})*\))?)"
Selector = Annotated[
    Trimmed,
    matching(rf"{_TERM}(, ?{_TERM})*", "Use a label selector such as team=payments,tier!=test."),
    Screened,
]
RoleArn = Annotated[
    Trimmed,
    matching(
        r"arn:aws[-a-z]*:iam::[0-9]{12}:role/[-A-Za-z0-9_+=,.@/]+",
        "Use a role's ARN, such as arn:aws:iam::111122223333:role/external-secrets.",
    ),
]


class Reloader(Schema):
    enabled: bool = False
    release_name: ReleaseName | None = None
    chart: Chart = Chart()
    image: Image = Image()
    strategy: Literal["default", "env-vars", "annotations"] = "annotations"
    watch_globally: bool = True
    namespaces: list[Name] = Field(default=[], max_length=200)
    ignore_namespaces: list[Name] = Field(default=[], max_length=200)
    namespace_selector: Selector | None = None
    resource_label_selector: Selector | None = None
    ignore_secrets: bool = False
    ignore_config_maps: bool = False
    argo_rollouts: bool = False
    reload_on_create: bool = True
    sync_after_restart: bool | None = None  # Follows reloadOnCreate.
    pod_monitor: bool = False
    log_format: Literal["text", "json"] = "text"
    overlay: Overlay = ""

    @model_validator(mode="after")
    def _every_option_has_an_effect(self) -> Self:
        if self.ignore_secrets and self.ignore_config_maps:
            message = "With ignoreSecrets and ignoreConfigMaps, Reloader does not start. Drop one."
        elif self.watch_globally and self.namespaces:
            message = "A list of namespaces needs watchGlobally: false."
        elif not self.watch_globally and (self.ignore_namespaces or self.namespace_selector):
            message = "ignoreNamespaces and namespaceSelector need watchGlobally: true."
        elif self.sync_after_restart and not self.reload_on_create:
            message = "syncAfterRestart needs reloadOnCreate: true."
        elif self.chart.version and release_number(self.chart.version) < (2, 0, 0):
            message = "Use version 2.0.0 or later of Reloader's chart: older ones read other keys."
        else:
            return self
        raise Violation("invalid-value", message)


class OperatorProfileSpec(Schema):
    description: Description = ""
    namespace: Name = OPERATOR_NAMESPACE
    create_namespace: bool = True
    platform: Literal["kubernetes", "openshift"] = "kubernetes"
    primary: bool = True
    controller_class: ControllerClass | None = None
    scoped_namespace: Name | None = None
    release_name: ReleaseName | None = None
    chart: Chart = Chart()
    image: Image = Image()
    image_pull_secrets: list[ObjectName] = Field(default=[], max_length=20)
    keep_crds: bool = True
    concurrent: int = Field(default=1, ge=1, le=1000)
    service_mesh: bool = False
    trusted_profile_token: bool = False
    irsa_role_arn: RoleArn | None = None
    service_account_name: ObjectName | None = None
    pod_labels: Labels = {}
    pod_annotations: Annotations = {}
    node_selector: Labels = {}
    tolerations: list[Toleration] = Field(default=[], max_length=20)
    overlay: Overlay = ""
    reloader: Reloader = Reloader()

    @field_validator("pod_labels")
    @classmethod
    def _selectors_still_match(cls, labels: dict[str, str]) -> dict[str, str]:
        if taken := _SELECTOR_LABELS & labels.keys():
            message = f"The chart finds its pods by {min(taken)}. Choose another label."
            raise Violation("reserved-metadata", message)
        return labels

    @field_validator("overlay")
    @classmethod
    def _overlay_is_the_same_instance(cls, overlay: str, info: ValidationInfo) -> str:
        values = overlaid({}, overlay)
        for key, field in _FIELDS_FOR_VALUES.items():
            if key in values:
                raise Violation("invalid-value", f"Set spec.{field} instead of {key} here.")
        parts = (values.get(name, {}) for name in ("webhook", "certController"))
        creates = any(
            not isinstance(part, dict) or part.get("create", False) is not False for part in parts
        )
        if info.data.get("primary") is False and (
            creates or values.get("installCRDs", False) is not False
        ):
            message = "Only the primary instance has the CRDs and the webhook. Set primary: true."
            raise Violation("second-primary", message)
        return overlay


class OperatorProfileDocument(PlatformDocument):
    kind: Literal["OperatorProfile"]
    spec: OperatorProfileSpec = OperatorProfileSpec()

    @property
    def release_name(self) -> str:
        return self.spec.release_name or (ESO if self.spec.primary else self._own_name(""))

    @property
    def reloader_release_name(self) -> str:
        usual = RELOADER if self.spec.primary else self._own_name(f"-{RELOADER}")
        return self.spec.reloader.release_name or usual

    @property
    def instance(self) -> Instance:
        """The controller's Deployment, named as the chart names it."""
        spec, release = self.spec, self.release_name
        return Instance(
            namespace=spec.namespace,
            name=release if ESO in release else f"{release}-{ESO}"[:63].removesuffix("-"),
            controller_class=spec.controller_class or DEFAULT_CLASS,
            scope=spec.scoped_namespace or "",
            cluster_stores=not spec.scoped_namespace,
        )

    @property
    def service_account_name(self) -> str:
        return self.spec.service_account_name or self.instance.name

    def _own_name(self, suffix: str) -> str:
        return self.metadata.name[: MAX_RELEASE_NAME - len(suffix)].rstrip("-") + suffix
