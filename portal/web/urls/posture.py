from django.urls import path

from portal.web.urls.prefixes import CLUSTER
from portal.web.views import posture, registration

urlpatterns = [
    path("register/cluster/", registration.choose_access, name="cluster-register"),
    path("register/cluster/connect/", registration.connect, name="cluster-connect"),
    path("posture/", posture.fleet_posture, name="posture"),
    path(f"{CLUSTER}posture/", posture.cluster_posture, name="cluster-posture"),
    path(f"{CLUSTER}check/", posture.check_now, name="cluster-check"),
    path(f"{CLUSTER}access/", posture.cluster_access, name="cluster-access"),
]
