"""What the facts about a cluster mean, and what to do about each."""
