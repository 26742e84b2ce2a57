"""The Actions runner, which GitHub, Gitea and Forgejo share: its events, log and outputs."""
