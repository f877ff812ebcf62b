"""Requests through a pool of replicas, as the engine schedules them."""
