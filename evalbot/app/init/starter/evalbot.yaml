# Every key is optional. `evalbot schema settings` lists them all.
models:
  # Or anthropic:claude-sonnet-5, or {model: NAME, base_url: URL} for a compatible server.
  default: openai:gpt-5-mini

budget:
  per_run_usd: 5
