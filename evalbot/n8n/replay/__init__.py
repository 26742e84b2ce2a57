"""Replays the nodes of n8n workflows."""
