"""Every view of a plan."""
