from django.urls import path

from portal.web.urls.prefixes import MAPPING
from portal.web.views import adoptions, inventory, onboarding, releases

urlpatterns = [
    path("inventory/", inventory.secret_list, name="inventory"),
    path("inventory/<int:secret_id>/", inventory.secret_detail, name="unmanaged-secret"),
    path("inventory/stores/", inventory.store_list, name="unmanaged-stores"),
    path("inventory/adopt/", adoptions.adopt, name="adopt"),
    path("inventory/draft/", onboarding.draft, name="inventory-draft"),
    path("inventory/draft/propose/", onboarding.propose_draft, name="inventory-draft-propose"),
    path("inventory/adopt-all/", onboarding.adopt_all, name="adopt-all"),
    path(
        "inventory/bulk-adoptions/<uuid:bulk_id>/", onboarding.bulk_adoption, name="bulk-adoption"
    ),
    path("inventory/adoptions/", adoptions.adoption_list, name="adoptions"),
    path("inventory/adoptions/<uuid:adoption_id>/", adoptions.adoption_detail, name="adoption"),
    path(
        "inventory/adoptions/<uuid:adoption_id>/confirm/",
        adoptions.confirm,
        name="adoption-confirm",
    ),
    path(f"{MAPPING}release/", releases.release_mapping, name="mapping-release"),
    path("mappings/release/", releases.release_mappings, name="mappings-release"),
]
