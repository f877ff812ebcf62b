"""Predicting benchmarks, and fitting engine profiles to them."""
