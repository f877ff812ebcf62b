"""The benchmark that measures a plan: its traffic, its commands, and a client for users."""
