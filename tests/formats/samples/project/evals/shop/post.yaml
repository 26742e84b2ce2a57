step: post
steps:
  answer: {output: {text: Five, data: null}}
stubs:
  chat.*: {returns: {id: m1}}
expect:
  - {called: chat.post, with: {text: Five}, times: 1}
  - {path: id, equals: m1}
