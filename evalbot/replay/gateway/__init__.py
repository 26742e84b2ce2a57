"""Answers what own code sends: `routes` tries each kind of request in turn."""
