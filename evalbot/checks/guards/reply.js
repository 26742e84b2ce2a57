// Runs a JavaScript check on a reply, and throws where it takes `output` for the text.
async function guardReply(check) {
  const refuse = () => {
    const message = "`output` is an object, not the reply's text; write output.text or output.data";
    // Without a stack, so that no line of this file is reported as the check's.
    throw { name: "TypeError", message, stack: "" };
  };
  let asked = false;
  let read = false;
  let guarded = new Proxy(globalThis.output, {
    get(fields, key) {
      if (Object.hasOwn(fields, key)) {
        read = true;
      } else if (key === Symbol.toPrimitive || key === "toString") {
        return () => {
          read = true;
          return fields.text;
        };
      } else if (!(key in fields) && key in Object("text")) {
        refuse();
      }
      return fields[key];
    },
  });
  Object.defineProperty(globalThis, "output", {
    configurable: true,
    get() {
      asked = true;
      return guarded;
    },
    set(value) {
      guarded = value;
    },
  });
  const result = await check();
  if (asked && !read) refuse();
  return result;
}
