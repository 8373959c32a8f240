"""How the database's migrations compare with this release's."""

from collections.abc import Iterable

from django.db import connection
from django.db.migrations.loader import MigrationLoader

Migration = tuple[str, str]  # An app, and a name.


class Schema:
    def __init__(self) -> None:
        loader = MigrationLoader(connection)
        self._graph = loader.graph
        self.applied: set[Migration] = set(loader.applied_migrations)
        self.known: set[Migration] = set(loader.graph.nodes)

    @property
    def missing(self) -> set[Migration]:
        return self.known - self.applied

    @property
    def is_of_a_later_release(self) -> bool:
        return bool(self.applied - self.known)

    @property
    def newest(self) -> list[Migration]:
        return list(self._graph.leaf_nodes())

    def is_past(self, targets: Iterable[Migration]) -> bool:
        needed = {step for target in targets for step in self._graph.forwards_plan(target)}
        return bool(self.applied - needed)
