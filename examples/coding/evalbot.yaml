models:
  default: openai:gpt-5-mini
