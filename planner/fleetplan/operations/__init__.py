"""Questions about running a fleet: what an incident does to it, and what one replica can take."""
