"""Celery tasks: one for a pass and one for each kind of job, and the sweep that sends them."""
