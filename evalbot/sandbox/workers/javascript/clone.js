// QuickJS has no structuredClone, and Node's makes objects that belong to another context.
function clone(value, seen) {
  if (typeof value === "function" || typeof value === "symbol") {
    const error = new Error(`a ${typeof value} could not be cloned`);
    throw Object.assign(error, { name: "DataCloneError" });
  }
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const copy = shellOf(value, seen);
  seen.set(value, copy);
  if (value instanceof Map) {
    for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen));
  } else if (value instanceof Set) {
    for (const item of value) copy.add(clone(item, seen));
  } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
    for (const key of Object.keys(value)) {
      const property = { writable: true, enumerable: true, configurable: true };
      Object.defineProperty(copy, key, { ...property, value: clone(value[key], seen) });
    }
  }
  return copy;
}

function shellOf(value, seen) {
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (Array.isArray(value)) return new Array(value.length);
  if (kind === "Map" || kind === "Set") return new globalThis[kind]();
  if (kind === "Date" || kind === "RegExp") return new globalThis[kind](value);
  if (["Number", "String", "Boolean", "BigInt"].includes(kind)) return Object(value.valueOf());
  if (kind === "ArrayBuffer") return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const length = value.length ?? value.byteLength;
    return new globalThis[kind](clone(value.buffer, seen), value.byteOffset, length);
  }
  if (kind === "Error") {
    const types = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
    const Type = types.find((type) => type.name === value.name) ?? Error;
    return new Type(value.message, "cause" in value ? { cause: clone(value.cause, seen) } : {});
  }
  return {};
}
