"""Calls to models: wire formats, retries, the cache, prices and budgets."""
