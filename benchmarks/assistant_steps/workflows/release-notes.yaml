steps:
  commits:
    kind: tool
    tool: records.get
  notes:
    kind: javascript
    code: |
      const sections = {feat: [], fix: []};
      let breaking = false;
      for (const commit of steps.commits.output) {
        const match = commit.message.match(/^(\w+)(!?): (.+)/);
        if (!match || commit.bot) continue;
        const [, type, bang, summary] = match;
        if (bang) breaking = true;
        if (type in sections) sections[type].push(`${summary} (${commit.sha.slice(0, 7)})`);
      }
      const [major, minor, patch] = trigger.version.split(".").map(Number);
      let next = [major, minor, patch + 1];
      if (breaking) next = [major + 1, 0, 0];
      else if (sections.feat.length > 0) next = [major, minor + 1, 0];
      return {version: next.join("."), features: sections.feat, fixes: sections.fix};
