from django.urls import path

from portal.api.views import operators

urlpatterns = [
    path(
        "operator-profiles/<api_name:name>/installation/",
        operators.ProfileInstallation.as_view(),
        name="operatorprofile-installation",
    ),
]
