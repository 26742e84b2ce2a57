"""Running the repository's own app: its files, its worker and its jobs."""
