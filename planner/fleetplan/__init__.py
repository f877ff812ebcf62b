"""Size LLM inference fleets."""
