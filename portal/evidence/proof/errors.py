class NotIntact(Exception):
    """The file is not, or not all of, what the portal signed."""


class Unusable(Exception):
    """A key or a checkpoint cannot be read, so nothing was checked."""
