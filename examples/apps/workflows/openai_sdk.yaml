steps:
  answer:
    kind: python
    call: openai_sdk:answer
    with: {question: "{{ inputs.question }}"}
    watch: [openai_sdk.py]
