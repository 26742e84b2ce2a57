"""Holds values to the patterns, paths and schemas that users write, within limits."""
