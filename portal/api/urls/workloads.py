from django.urls import path

from portal.api.views import workloads

urlpatterns = [path("secret-uses/", workloads.SecretUseList.as_view(), name="secret-use-list")]
