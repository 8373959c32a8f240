"""The marked tests use, between them, every right of the roles for listed namespaces."""

import pytest

in_both_scopes = pytest.mark.parametrize("roles_for", ["cluster", "namespace"])
