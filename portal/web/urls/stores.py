from django.urls import path

from portal.web.urls.prefixes import TENANT
from portal.web.views import stores

urlpatterns = [
    path("stores/", stores.store_list, name="stores"),
    path("stores/<uuid:store_id>/overwrite/", stores.overwrite, name="store-overwrite"),
    path(f"{TENANT}stores/", stores.tenant_stores, name="tenant-stores"),
    path(f"{TENANT}policies/", stores.tenant_policies, name="tenant-policies"),
]
