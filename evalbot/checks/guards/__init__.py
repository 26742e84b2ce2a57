"""Sources that are sent into a sandbox with the code of a check."""
