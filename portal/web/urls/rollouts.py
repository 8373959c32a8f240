from django.urls import path

from portal.web.urls.prefixes import CHANGE
from portal.web.views import rollouts

ROLLOUT = f"{CHANGE}rollout/"

urlpatterns = [
    path(f"{ROLLOUT}retry/", rollouts.retry, name="rollout-retry"),
    path(f"{ROLLOUT}skip/", rollouts.skip, name="rollout-skip"),
    path(f"{ROLLOUT}continue/", rollouts.go_on, name="rollout-continue"),
    path(f"{ROLLOUT}break-glass/", rollouts.break_glass, name="rollout-break-glass"),
    path(f"{ROLLOUT}rollback/", rollouts.roll_back, name="rollout-rollback"),
]
