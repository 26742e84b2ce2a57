"""Mutation testing: breaks a code step in small ways, to see whether its evals notice."""
