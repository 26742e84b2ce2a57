steps:
  answer:
    kind: python
    call: langgraph_agent:answer
    with: {question: "{{ inputs.question }}"}
    watch: [langgraph_agent.py]
