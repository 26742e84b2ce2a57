steps:
  answer:
    kind: javascript
    call: plain_fetch.mjs#answer
    with: {question: "{{ inputs.question }}"}
    watch: [plain_fetch.mjs]
