"""The shapes of answers. What is released here stays compatible: add, never rename."""
