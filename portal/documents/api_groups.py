"""The Kubernetes API groups that the portal deals with."""

ESO_GROUP = "external-secrets.io"
KES_GROUP = "kubernetes-client.io"  # Of the archived kubernetes-external-secrets.
ADMISSION_GROUP = "admissionregistration.k8s.io"
RBAC_GROUP = "rbac.authorization.k8s.io"
OPENSHIFT_GROUP = "config.openshift.io"
