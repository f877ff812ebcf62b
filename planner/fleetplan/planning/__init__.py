"""The search for the cheapest fleet and orders. `planner.py` is where it begins."""
