"""Documents, policy and rendering, in plain Python with no Django."""
