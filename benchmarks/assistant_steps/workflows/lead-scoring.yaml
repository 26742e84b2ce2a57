steps:
  enrich:
    kind: tool
    tool: records.get
  score_lead:
    kind: javascript
    code: |
      const lead = steps.enrich.output;
      const points = {demo: 30, pricing: 15, blog: 2};
      let total = lead.pages.reduce((sum, page) => sum + (points[page] ?? 0), 0);
      if (lead.company?.employees > 500) total += 25;
      if (/director|head|vp/i.test(lead.title)) total += 20;
      if (lead.unsubscribed) total -= 40;
      total = Math.max(0, Math.min(100, total));
      let grade = "cold";
      if (total >= 70) grade = "hot";
      else if (total >= 35) grade = "warm";
      return {total, grade};
