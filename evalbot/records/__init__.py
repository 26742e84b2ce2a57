"""Runs on disk: those of workflows, and those of evals."""
