"""Memory fit and step time of one replica."""
