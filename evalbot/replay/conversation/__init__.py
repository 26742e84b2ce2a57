"""Scenarios: a simulated person and a step take turns."""
