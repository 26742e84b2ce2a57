steps:
  solve:
    kind: agent
    system: You are a careful programmer. Read the code before you change it, and run the tests.
    prompt: "{{ inputs.task }}"
    tools: [builtin.read_file, builtin.write_file, builtin.shell]
    max_turns: 20
