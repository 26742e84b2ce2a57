models:
  default: openai:gpt-6-luna
