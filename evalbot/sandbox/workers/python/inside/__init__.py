"""What runs inside the Python processes of an app. It is copied there as `_evalbot.inside`."""
