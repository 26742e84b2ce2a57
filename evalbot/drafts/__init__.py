"""Evals that the assistant writes from recorded runs."""
