"""Keeps secrets out of all that evalbot shows, stores, or tells the assistant."""
