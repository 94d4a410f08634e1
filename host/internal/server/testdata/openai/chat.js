// Chats with an agent through the official client, and prints what it got as JSON.
import OpenAI from "openai";

const client = new OpenAI();
const ask = (content, more) => ({ model: "default", messages: [{ role: "user", content }], ...more });

const models = [];
for await (const model of client.models.list()) models.push(model.id);

const whole = await client.chat.completions.create(ask("call tally"));

const streamed = { text: "" };
const options = { stream: true, stream_options: { include_usage: true }, conversation_id: whole.conversation_id };
for await (const chunk of await client.chat.completions.create(ask("And again.", options))) {
  streamed.text += chunk.choices[0]?.delta.content ?? "";
  streamed.usage = chunk.usage;
  streamed.conversation = chunk.conversation_id;
}

// This helper is stricter about the chunks than the plain iterator.
const assembled = await client.chat.completions.stream(ask("Once more.")).finalChatCompletion();

const failure = (request) => client.chat.completions.create(request).catch((e) => ({ status: e.status, message: e.message }));
const unknown = await failure(ask("Hello.", { model: "nobody" }));
const failed = await failure(ask("loop"));

console.log(JSON.stringify({ models, whole, streamed, assembled, unknown, failed }));
