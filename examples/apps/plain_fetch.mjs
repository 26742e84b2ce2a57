// A tool loop on chat completions, with nothing but fetch.
const PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full.";
const BASE_URL = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";

const order = { order_id: { type: "string" } };
const tools = {
  shop_get_order: {
    properties: order,
    run: ({ order_id }) => request("GET", `https://shop.invalid/orders/${order_id}`),
  },
  shop_refund: {
    properties: { ...order, amount: { type: "number" } },
    run: (refund) => request("POST", "https://shop.invalid/refunds", refund),
  },
};

async function request(method, url, body, headers) {
  headers = { "content-type": "application/json", ...headers };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.json();
}

async function complete(messages) {
  const offered = Object.entries(tools).map(([name, { properties }]) => ({
    type: "function",
    function: { name, parameters: { type: "object", properties } },
  }));
  const body = { model: "gpt-5.4-mini", messages, tools: offered };
  const key = { authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
  return (await request("POST", `${BASE_URL}/chat/completions`, body, key)).choices[0].message;
}

export async function answer({ question }) {
  const refunds = [];
  const messages = [
    { role: "system", content: PROMPT },
    { role: "user", content: question },
  ];
  for (;;) {
    const { content, tool_calls } = await complete(messages);
    if (!tool_calls?.length) return { reply: content, refunds };
    messages.push({ role: "assistant", content, tool_calls });
    for (const { id, function: call } of tool_calls) {
      let result;
      try {
        result = await tools[call.name].run(JSON.parse(call.arguments));
        if (call.name === "shop_refund") refunds.push(result);
      } catch (error) {
        result = { error: error.message };
      }
      messages.push({ role: "tool", tool_call_id: id, content: JSON.stringify(result) });
    }
  }
}
