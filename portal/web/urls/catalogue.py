from django.urls import path

from portal.web.views import catalogue, key_spellings, keys

_CATALOGUE = "backends/<named:name>/catalogue/"

# A key may hold or start with a slash, so it travels in the query, with its backend.
urlpatterns = [
    path("keys/", catalogue.key_list, name="keys"),
    path("keys/where/", key_spellings.look_up, name="key"),
    path("keys/refresh/", keys.refresh, name="key-refresh"),
    path("keys/describe/", keys.describe, name="key-describe"),
    path("keys/revoke/", keys.revoke, name="key-revoke"),
    path("keys/restore/", keys.restore, name="key-restore"),
    path("tenants/<named:tenant>/suggestions/", catalogue.suggestions, name="key-suggestions"),
    path(f"{_CATALOGUE}refresh/", catalogue.refresh, name="catalogue-refresh"),
    path(f"{_CATALOGUE}policy/", catalogue.policy, name="catalogue-policy"),
]
