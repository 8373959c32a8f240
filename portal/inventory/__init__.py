"""The objects in clusters that the portal does not own, and their adoption."""
