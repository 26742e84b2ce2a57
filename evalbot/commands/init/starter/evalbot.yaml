# Every key is optional. `evalbot schema settings` lists them all.
models:
  # Or anthropic:claude-haiku-5-5, or {model: NAME, base_url: URL} for a compatible server.
  default: openai:gpt-6-luna

budget:
  per_run_usd: 5
