"""Judging the results of the exported benchmark, for `fleetplan accept`."""
