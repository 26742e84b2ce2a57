examples:
  - trigger: {ticket: "I was charged twice for one order."}
steps:
  classify:
    kind: llm
    prompt_file: prompts/classify.md
    schema:
      type: object
      properties:
        team: {enum: [billing, shipping, technical]}
      required: [team]
scorers:
  - {name: known_team, path: data.team, one_of: [billing, shipping, technical]}
