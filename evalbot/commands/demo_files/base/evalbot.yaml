models:
  default: openai:gpt-6-luna
tools:
  shop.get_order:
    description: Look up an order
    mutating: false
  payments.refund:
    description: Send money back to the customer
sandbox: {mode: local}
