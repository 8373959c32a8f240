"""Mappings, and their deliveries: what is wanted in each place, and what was seen there."""
