inputs: {days: 7}
steps:
  pulls:
    kind: tool
    tool: records.get
  pick:
    kind: javascript
    code: |
      const day = 24 * 60 * 60 * 1000;
      const idle = (pull) => Math.floor((Date.now() - Date.parse(pull.updated_at)) / day);
      const stale = steps.pulls.output
        .filter((pull) => !pull.draft && !pull.labels.includes("on-hold"))
        .filter((pull) => idle(pull) >= inputs.days)
        .sort((a, b) => idle(b) - idle(a));
      return {
        count: stale.length,
        reminders: stale.slice(0, 3).map((pull) => `#${pull.number} has waited ${idle(pull)} days`),
      };
