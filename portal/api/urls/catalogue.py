from django.urls import path

from portal.api.views import catalogue

_BACKEND = "backends/<api_name:name>/"

urlpatterns = [
    path("keys/", catalogue.KeyList.as_view(), name="key-list"),
    path(f"{_BACKEND}catalogue/", catalogue.Listings.as_view(), name="catalogue"),
    path(f"{_BACKEND}catalogue/refresh/", catalogue.ListAgain.as_view(), name="catalogue-refresh"),
    path(f"{_BACKEND}catalogue/policy/", catalogue.Policies.as_view(), name="catalogue-policy"),
    path(f"{_BACKEND}key/", catalogue.KeyDetail.as_view(), name="key-detail"),
    path(f"{_BACKEND}key/uses/", catalogue.Uses.as_view(), name="key-uses"),
    path(f"{_BACKEND}key/describe/", catalogue.Describe.as_view(), name="key-describe"),
    path(f"{_BACKEND}key/refresh/", catalogue.RefreshKey.as_view(), name="key-refresh"),
    path(f"{_BACKEND}key/revoke/", catalogue.Revoke.as_view(), name="key-revoke"),
    path(f"{_BACKEND}key/restore/", catalogue.Restore.as_view(), name="key-restore"),
]
