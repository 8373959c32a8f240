from django.urls import path

from portal.api.urls.prefixes import CHANGE
from portal.api.views import rollouts

ROLLOUT = f"{CHANGE}rollout/"

urlpatterns = [
    path("rollouts/", rollouts.RolloutList.as_view(), name="rollout-list"),
    path("freezes/", rollouts.FreezeList.as_view(), name="freeze-list"),
    path(ROLLOUT, rollouts.RolloutDetail.as_view(), name="rollout-detail"),
    path(f"{ROLLOUT}retry/", rollouts.Retry.as_view(), name="rollout-retry"),
    path(f"{ROLLOUT}skip/", rollouts.Skip.as_view(), name="rollout-skip"),
    path(f"{ROLLOUT}continue/", rollouts.Continue.as_view(), name="rollout-continue"),
    path(f"{ROLLOUT}break-glass/", rollouts.BreakGlass.as_view(), name="rollout-break-glass"),
    path(f"{ROLLOUT}rollback/", rollouts.Rollback.as_view(), name="rollout-rollback"),
]
