"""Candidates, drafts, mutants, fixes and decisions."""
