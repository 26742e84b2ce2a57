"""Compares what the app sent and gave on the two sides of a change."""
