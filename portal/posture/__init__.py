"""How well each cluster is set up."""
