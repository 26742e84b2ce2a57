"""The use cases that the command line and the GitHub front end share."""
