"""Samples evals on versions, and turns the samples into verdicts."""
