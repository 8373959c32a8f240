"""What backends hold, by name and version, and where it is used."""
