from django.urls import path

from portal.api.views import operators

urlpatterns = [
    path(
        "operator-profiles/<str:name>/installation/",
        operators.ProfileInstallation.as_view(),
        name="operatorprofile-installation",
    ),
]
