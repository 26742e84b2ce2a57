"""n8n: its workflow files, the replay of their nodes, their pinned data and executions."""
