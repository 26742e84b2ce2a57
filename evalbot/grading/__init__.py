"""Applies an eval's checks to a replay, with the judge and the sandbox that they need."""
