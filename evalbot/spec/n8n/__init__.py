"""n8n's workflow files, read into the same models as evalbot's own."""
