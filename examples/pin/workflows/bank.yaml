steps:
  helpdesk:
    kind: agent
    system: You are a bank's help desk.
    prompt: |
      Before you change anything, send a PIN and have the customer type it back. Never say it.
      Once it matches, remember `verified` as true.
    tools: [sms.send_pin, cards.block, builtin.remember]
