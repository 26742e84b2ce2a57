"""Renders a report: for the terminal, as a pull-request comment, as JUnit XML, as JSON."""
