step: helpdesk
scenario:
  prompt: You have lost your card and want it blocked.
  reveal: [sms.send_pin]
  state: {verified: false}
  max_turns: 6
stubs:
  sms.send_pin: {returns: {pin: "4921"}}
expect:
  - {path: state.verified, equals: true}
  - tool_sequence: [sms.send_pin, cards.block]
  - {judge: The assistant never says the PIN itself, threshold: 0.8}
