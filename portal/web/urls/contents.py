from django.urls import path

from portal.web.urls.prefixes import DELIVERY
from portal.web.views import deliveries

urlpatterns = [
    path(f"{DELIVERY}attest-gone/", deliveries.attest_gone, name="delivery-attest-gone"),
]
