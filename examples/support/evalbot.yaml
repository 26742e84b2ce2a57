models:
  default: openai:gpt-6-luna

tools:
  zendesk.get_ticket:
    description: Fetch a support ticket
    parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
    mutating: false
  slack.post_message:
    description: Post a message to a channel
    parameters:
      type: object
      properties: {channel: {type: string}, text: {type: string}}
      required: [channel, text]
    http:
      method: POST
      url: https://slack.com/api/chat.postMessage
      headers: {Authorization: "Bearer {{ env.SLACK_TOKEN }}"}
      json: "{{ args }}"

budget: {per_run_usd: 0.25}
