description: A low priority ends the workflow without a page.
scope: workflow
tags: [code]
trigger: {ticket_id: 7}
steps:
  classify_ticket:
    output: {data: {priority: low, category: shipping}}
stubs:
  zendesk.get_ticket: {returns: {body: "Where is my parcel?"}}
expect:
  - {called: zendesk.get_ticket, with: {id: 7}}
  - {used_step: notify, not: true}
  - not_called: slack.*
