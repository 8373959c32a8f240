from django.urls import path

from portal.api.urls import prefixes  # noqa: F401
from portal.api.views import inventory

SECRETS = "inventory/external-secrets/"
BULK = "bulk-adoptions/<uuid:bulk_id>/"

urlpatterns = [
    path(SECRETS, inventory.UnmanagedSecretList.as_view(), name="unmanaged-secret-list"),
    path(
        f"{SECRETS}<api_number:secret_id>/",
        inventory.UnmanagedSecretDetail.as_view(),
        name="unmanaged-secret-detail",
    ),
    path("inventory/stores/", inventory.UnmanagedStoreList.as_view(), name="unmanaged-store-list"),
    path("inventory/clusters/", inventory.Coverage.as_view(), name="inventory-coverage"),
    path("inventory/draft/", inventory.Draft.as_view(), name="inventory-draft"),
    path("bulk-adoptions/", inventory.BulkAdoptionList.as_view(), name="bulk-adoption-list"),
    path(BULK, inventory.BulkAdoptionDetail.as_view(), name="bulk-adoption-detail"),
    path(f"{BULK}confirm/", inventory.ConfirmBulkAdoption.as_view(), name="bulk-adoption-confirm"),
    path("adoptions/", inventory.AdoptionList.as_view(), name="adoption-list"),
    path(
        "adoptions/<uuid:adoption_id>/", inventory.AdoptionDetail.as_view(), name="adoption-detail"
    ),
    path(
        "adoptions/<uuid:adoption_id>/confirm/",
        inventory.ConfirmAdoption.as_view(),
        name="adoption-confirm",
    ),
    path("tenants/<api_name:tenant>/release/", inventory.Release.as_view(), name="release"),
]
