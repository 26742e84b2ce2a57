"""The user's files: their models, and reading them with positions."""
