"""A plan and a fleet as they are written down, and the audit of them."""
