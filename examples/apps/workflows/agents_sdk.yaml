steps:
  answer:
    kind: python
    call: agents_sdk:answer
    with: {question: "{{ inputs.question }}"}
    watch: [agents_sdk.py]
