steps:
  answer:
    kind: python
    call: pydantic_ai_agent:answer
    with: {question: "{{ inputs.question }}"}
    watch: [pydantic_ai_agent.py]
