"""Where nodes can come from, and what they cost."""
