inputs: {holidays: ['2026-04-03', '2026-12-25']}
steps:
  estimate:
    kind: javascript
    code: |
      const placed = new Date(trigger.placed_at);
      let remaining = trigger.method === "express" ? 1 : 4;
      if (placed.getUTCHours() >= 14) remaining += 1;
      const date = new Date(placed);
      while (remaining > 0) {
        date.setUTCDate(date.getUTCDate() + 1);
        const weekend = date.getUTCDay() === 0 || date.getUTCDay() === 6;
        const holiday = inputs.holidays.includes(date.toISOString().slice(0, 10));
        if (!weekend && !holiday) remaining--;
      }
      return {arrives: date.toISOString().slice(0, 10), tracked: trigger.method !== "economy"};
