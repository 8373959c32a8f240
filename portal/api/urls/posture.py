from django.urls import path

from portal.api.urls.prefixes import CLUSTER
from portal.api.views import posture

urlpatterns = [
    path("cluster-roles/", posture.NewRoles.as_view(), name="new-cluster-roles"),
    path("posture/", posture.PostureList.as_view(), name="posture-list"),
    path(f"{CLUSTER}kubeconfig/", posture.ClusterKubeconfig.as_view(), name="cluster-kubeconfig"),
    path(f"{CLUSTER}posture/", posture.ClusterPosture.as_view(), name="cluster-posture"),
    path(f"{CLUSTER}check/", posture.CheckCluster.as_view(), name="cluster-check"),
    path(f"{CLUSTER}roles/", posture.ClusterRoles.as_view(), name="cluster-roles"),
    path(
        f"{CLUSTER}admission-policy/",
        posture.ClusterAdmissionPolicy.as_view(),
        name="cluster-admission-policy",
    ),
]
