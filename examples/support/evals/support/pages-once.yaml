step: notify
tags: [model]
steps:
  fetch_ticket:
    output: {body: Two payments left my card for one order.}
stubs:
  slack.post_message: {returns: {ok: true, id: m1}}
expect:
  - {called: slack.post_message, with: {channel: "#on-call"}, times: 1}
  - max_turns: 3
