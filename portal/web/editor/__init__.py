"""The form and YAML editor that serves every kind of document."""
