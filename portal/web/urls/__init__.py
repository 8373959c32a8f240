import portal.web.urls.prefixes  # noqa: F401
from portal.web.urls import (
    accounts,
    audit,
    catalogue,
    changes,
    documents,
    inventory,
    notifications,
    operations,
    operators,
    posture,
    stores,
    transfer,
)

app_name = "web"
urlpatterns = [
    *accounts.urlpatterns,
    *audit.urlpatterns,
    *catalogue.urlpatterns,
    *changes.urlpatterns,
    *documents.urlpatterns,
    *inventory.urlpatterns,
    *notifications.urlpatterns,
    *operations.urlpatterns,
    *operators.urlpatterns,
    *posture.urlpatterns,
    *stores.urlpatterns,
    *transfer.urlpatterns,
]
