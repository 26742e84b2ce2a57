step: reply
trigger: {body: Thank you!}
expect:
  - contains: welcome
