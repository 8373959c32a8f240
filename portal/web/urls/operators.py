from django.urls import path

from portal.web.views import operators

_PROFILE = "operator-profiles/<named:name>/"

urlpatterns = [
    path("operator-profiles/", operators.profile_list, name="operatorprofiles"),
    path(_PROFILE, operators.profile_detail, name="operatorprofile"),
    path(f"{_PROFILE}files/<str:file>", operators.download, name="operatorprofile-file"),
]
