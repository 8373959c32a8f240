"""Teams: their members and their grants."""
