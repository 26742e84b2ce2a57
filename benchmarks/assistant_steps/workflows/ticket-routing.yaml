steps:
  ticket:
    kind: tool
    tool: records.get
  route:
    kind: javascript
    code: |
      const ticket = steps.ticket.output;
      const subject = ticket.subject.toLowerCase();
      let queue = "general";
      if (subject.includes("refund") || ticket.category === "billing") {
        queue = "billing";
      } else if (ticket.category === "outage") {
        queue = "incidents";
      }
      const vip = ticket.account.plan === "enterprise" || ticket.account.seats >= 250;
      const overdue = ticket.hours_open > (vip ? 4 : 24);
      return {queue, vip, page: queue === "incidents" && vip, escalate: overdue && !ticket.assigned};
