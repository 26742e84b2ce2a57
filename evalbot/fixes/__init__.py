"""Looks for a patch that mends failing evals, and proves it by replay."""
