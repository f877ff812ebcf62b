"""The functions behind `import fleetplan` and the commands."""
