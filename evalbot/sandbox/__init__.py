"""Runs users' code, in containers or in local processes."""
