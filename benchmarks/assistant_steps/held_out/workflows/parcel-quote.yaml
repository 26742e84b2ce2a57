steps:
  quote:
    kind: javascript
    code: |
      const {parcels, destination, service} = trigger;
      const zones = {NL: 1, BE: 1, DE: 2, FR: 2};
      const zone = zones[destination.country] ?? 3;
      const warnings = [];
      let cents = 0;

      for (const parcel of parcels) {
        const [length, width, height] = parcel.size_cm;
        const volumetric = (length * width * height) / 5000;
        const weight = Math.ceil(Math.max(parcel.kg, volumetric));
        if (weight > 30) {
          return {ok: false, reason: `parcel ${parcel.label} is too heavy`};
        }
        let price = 450 + 120 * zone;
        if (weight > 2) price += (weight - 2) * 35;
        if (length > 120) {
          price += 1500;
          warnings.push("oversize");
        }
        if (parcel.contents?.some((item) => item.startsWith("battery"))) {
          if (zone === 3) return {ok: false, reason: "batteries cannot fly"};
          warnings.push("dangerous goods");
        }
        cents += price;
      }

      if (parcels.length >= 3) cents *= 0.85;
      if (service === "next_day") {
        if (zone > 1) warnings.push("next day is not guaranteed");
        cents *= 1.6;
      }
      const remote = destination.postcode.startsWith("17") && destination.country === "NL";
      if (remote) cents += 300;

      const insured = parcels.reduce((sum, parcel) => sum + (parcel.value ?? 0), 0);
      const insurance = insured > 100 ? Math.round(insured * 1.2) : 0;
      return {
        ok: true,
        zone,
        total: Math.round(cents) + insurance,
        warnings: [...new Set(warnings)].sort(),
      };
