steps:
  page:
    kind: javascript
    code: |
      const alert = trigger.alert;
      if (alert.state === "resolved") return {action: "none"};
      const critical = alert.severity === "critical" || alert.error_rate > 0.25;
      if (!critical) {
        await tools.call("slack.post_message", {channel: "#alerts", text: `${alert.service}: ${alert.title}`});
        return {action: "posted"};
      }
      const rota = await tools.call("pager.on_call", {service: alert.service});
      const target = rota.primary.available ? rota.primary.id : rota.backup.id;
      await tools.call("pager.page", {user: target, urgency: alert.repeats >= 3 ? "high" : "low"});
      return {action: "paged", target};
