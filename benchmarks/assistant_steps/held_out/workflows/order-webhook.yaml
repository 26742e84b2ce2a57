steps:
  seen:
    kind: tool
    tool: records.get
  sync:
    kind: javascript
    code: |
      const event = trigger.event;
      if (!event.type.startsWith("order.")) return {handled: false};
      if (steps.seen.output.ids.includes(event.id)) return {handled: false, duplicate: true};

      const order = event.data;
      const tags = [];
      if (order.total >= 1000) tags.push("high-value");
      if (order.customer.orders_count === 1) tags.push("first-order");
      if (order.note && /gift|present/i.test(order.note)) tags.push("gift");

      switch (event.type) {
        case "order.created": {
          const found = await tools.call("crm.find_contact", {email: order.customer.email.toLowerCase()});
          let contact = found.results[0]?.id;
          if (!contact) {
            const made = await tools.call("crm.create_contact", {email: order.customer.email});
            contact = made.id;
          }
          await tools.call("crm.add_deal", {contact, amount: order.total, tags});
          return {handled: true, contact, tags};
        }
        case "order.cancelled": {
          const hours = (Date.parse(event.at) - Date.parse(order.created_at)) / 3600000;
          await tools.call("crm.close_deal", {order: order.number, reason: hours < 1 ? "mistake" : "lost"});
          return {handled: true, tags};
        }
        default:
          return {handled: false};
      }
