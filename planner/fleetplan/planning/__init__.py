"""From a scenario to a plan: candidates, capacities, search, replay and audit."""
