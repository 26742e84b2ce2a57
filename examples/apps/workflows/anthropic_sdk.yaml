steps:
  answer:
    kind: python
    call: anthropic_sdk:answer
    with: {question: "{{ inputs.question }}"}
    watch: [anthropic_sdk.py]
