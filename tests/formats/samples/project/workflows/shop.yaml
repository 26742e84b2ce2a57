inputs: {currency: EUR}
examples: [{trigger: {prices: [2, 3]}}]
steps:
  total:
    kind: python
    code: return sum(trigger["prices"])
  answer:
    kind: llm
    system: Prices are in {{ inputs.currency }}.
    prompt: Say {{ steps.total.output }}
  post:
    kind: tool
    if: steps.total.output > 0
    tool: chat.post
    with: {text: "{{ steps.answer.output.text }}"}
  notify: {kind: agent, prompt: Thank the buyer., tools: [chat.post], max_turns: 3}
  idle: {kind: llm, prompt: Say hello., params: {temperature: 0}, timeout: 30}
scorers:
  - {name: positive, step: total, min: 0}
