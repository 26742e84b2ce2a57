inputs: {banned: [guarantee, lawsuit]}
steps:
  answer:
    kind: tool
    tool: records.get
  guard:
    kind: javascript
    code: |
      const reply = steps.answer.output;
      const problems = [];
      if (reply.confidence < 0.6) problems.push("low confidence");
      if (reply.sources.length === 0) problems.push("no sources");
      if (reply.sources.some((source) => !source.url.startsWith("https://docs."))) {
        problems.push("outside source");
      }
      const banned = inputs.banned.find((word) => reply.text.toLowerCase().includes(word));
      if (banned) problems.push(`says "${banned}"`);
      const text = reply.text.length > 80 ? reply.text.slice(0, 77) + "..." : reply.text;
      return {send: problems.length === 0, problems, preview: text};
