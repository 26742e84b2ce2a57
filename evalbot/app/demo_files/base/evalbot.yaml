models:
  default: openai:gpt-5-mini
tools:
  shop.get_order:
    description: Look up an order
    mutating: false
  payments.refund:
    description: Send money back to the customer
sandbox: {mode: local}
