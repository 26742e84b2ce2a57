steps:
  parse:
    kind: javascript
    code: |
      const words = trigger.text.trim().split(/\s+/);
      if (words[0] !== "/deploy") return {ok: false, reason: "unknown command"};
      const options = {environment: "staging", force: false, services: []};
      for (const word of words.slice(1)) {
        if (word === "--force") {
          options.force = true;
        } else if (word.startsWith("env=")) {
          options.environment = word.slice(4);
        } else {
          options.services.push(word.toLowerCase());
        }
      }
      if (options.services.length === 0) return {ok: false, reason: "name a service"};
      const needsApproval = options.environment === "production" && !trigger.user.admin;
      return {ok: true, ...options, needsApproval};
