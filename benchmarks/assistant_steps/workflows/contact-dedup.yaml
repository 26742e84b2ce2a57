steps:
  contacts:
    kind: tool
    tool: records.get
  merge:
    kind: javascript
    code: |
      const byEmail = new Map();
      let skipped = 0;
      for (const row of steps.contacts.output.rows) {
        if (!row.email) {
          skipped++;
          continue;
        }
        const email = row.email.trim().toLowerCase();
        const known = byEmail.get(email);
        if (!known) {
          byEmail.set(email, {email, company: row.company, visits: row.visits});
          continue;
        }
        known.visits += row.visits;
        known.company = known.company || row.company;
      }
      return {contacts: [...byEmail.values()], skipped};
