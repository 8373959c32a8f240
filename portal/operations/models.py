from django.db import models


class KeyCheck(models.Model):
    """One row, encrypted like the credentials, by which a process knows that its key is theirs."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    ciphertext = models.TextField()

    def __str__(self) -> str:
        return "key check"


class Histogram(models.Model):
    """Durations, counted in the database so that every process reports the same."""

    name = models.CharField(primary_key=True, max_length=32)
    counts = models.JSONField(default=dict)  # By the upper bound of each bucket.
    total = models.FloatField(default=0)
    position = models.BigIntegerField()  # The last row of its source that has been counted.

    def __str__(self) -> str:
        return self.name
