"""Capacities, nodes and prices in; counts, placement and orders out."""
