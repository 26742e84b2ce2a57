models:
  default: openai:gpt-6-luna

tools:
  sms.send_pin:
    description: Text a one-time PIN to the customer's phone. Returns the PIN.
  cards.block:
    description: Block the customer's card
