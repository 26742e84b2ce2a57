"""What an n8n node reads, what counts as its change, and whether it can be replayed."""
