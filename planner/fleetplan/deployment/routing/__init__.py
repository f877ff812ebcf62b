"""How a request reaches a replica: a gateway picks its pool, and a router its replica."""
