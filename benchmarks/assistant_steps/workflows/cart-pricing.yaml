inputs: {tax_rate: 0.08}
steps:
  price:
    kind: javascript
    code: |
      const {items, coupon, country} = trigger.cart;
      let subtotal = 0;
      for (const item of items) {
        const unit = item.quantity >= 10 ? item.cents * 0.9 : item.cents;
        subtotal += Math.round(unit * item.quantity);
      }
      let discount = 0;
      if (coupon === "WELCOME" && subtotal >= 2000) discount = 500;
      const goods = subtotal - discount;
      const shipping = goods > 7500 ? 0 : country === "US" ? 599 : 1499;
      const tax = Math.round(goods * inputs.tax_rate);
      return {subtotal, discount, shipping, tax, total: goods + shipping + tax};
