# Steps run in order. Each can read `trigger`, `inputs` and the steps before it.
steps:
  classify:
    kind: llm
    system: You triage support tickets. A ticket about lost money has high priority.
    prompt: "{{ trigger.body }}"
    schema:
      type: object
      properties:
        priority: {enum: [low, high]}
      required: [priority]

  route:
    kind: javascript  # or python
    code: |
      const urgent = steps.classify.output.data.priority === "high";
      return { queue: urgent ? "on-call" : "inbox" };
