from django.urls import path

from portal.api.urls.prefixes import TENANT
from portal.api.views import stores

urlpatterns = [
    path("stores/", stores.StoreList.as_view(), name="store-list"),
    path("generators/", stores.GeneratorList.as_view(), name="generator-list"),
    path(
        "stores/<uuid:store_id>/overwrite/", stores.OverwriteStore.as_view(), name="store-overwrite"
    ),
    path(
        f"{TENANT}store-prerequisites/",
        stores.PrerequisiteList.as_view(),
        name="store-prerequisite-list",
    ),
    path(f"{TENANT}policies/", stores.TenantPolicyList.as_view(), name="tenant-policy-list"),
]
