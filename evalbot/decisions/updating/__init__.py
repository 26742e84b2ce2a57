"""What `update` writes to accept a change: renames, fixtures and expected values."""
