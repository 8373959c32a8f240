"""The API's client, for `plan`, `apply` and `export`. It loads no Django, to start quickly."""
