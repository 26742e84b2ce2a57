inputs: {team: support, channel: "#on-call"}
examples:
  - trigger: {ticket_id: 6}
    stubs:
      zendesk.get_ticket: {returns: {body: "When does my parcel arrive?"}}
  - trigger: {ticket_id: 7}
    stubs:
      zendesk.get_ticket: {returns: {body: I was charged twice. Write to kim@example.org.}}
steps:
  fetch_ticket:
    kind: tool
    tool: zendesk.get_ticket
    with: {id: "{{ trigger.ticket_id }}"}

  classify_ticket:
    kind: llm
    system: |
      You triage tickets for the {{ inputs.team }} team.
      {{ artifacts.priorities }}
    prompt: "{{ steps.fetch_ticket.output.body }}"
    schema:
      type: object
      properties:
        reason: {type: string}
        category: {enum: [billing, shipping, account, other]}
        priority: {enum: [low, high]}
      required: [reason, category, priority]
      additionalProperties: false

  route:
    kind: javascript
    code: |
      const {priority, category} = steps.classify_ticket.output.data;
      return {queue: category, page: priority === "high"};

  notify:
    kind: agent
    if: steps.route.output.page
    prompt_file: prompts/notify.md
    tools: [slack.post_message]
    max_turns: 4
