from tests.api.conftest import admin, editor

__all__ = ["admin", "editor"]
