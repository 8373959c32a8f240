from django.urls import path

from portal.web.views import workloads

urlpatterns = [path("secret-uses/", workloads.secret_uses, name="secret-uses")]
