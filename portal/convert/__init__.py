"""Other tools' manifests as Mapping documents: with the same meaning, or not at all."""
