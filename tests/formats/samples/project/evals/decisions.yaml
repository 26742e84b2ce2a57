# What people decided, through `evalbot decide`. Delete a line to take its answer back.
version: 1
answers:
  shop:idle: {answer: dismiss, fingerprint: "93f4c0e5de921a47d84a"}
  shop:notify: {answer: never}
