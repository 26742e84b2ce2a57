"""YAML and JSON files: read with their positions, and edited without touching other bytes."""
