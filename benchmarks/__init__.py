"""Measurements of speed and memory. `make bench` runs them; docs/performance.md reports them."""
