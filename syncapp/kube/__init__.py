"""Talks to Kubernetes API servers. What they send is reduced here, and their text dropped."""
