import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import { add, baseURL, description, prompt, schema, serve } from "./agent.js";

const model = createOpenAICompatible({ name: "bench", baseURL, includeUsage: true })("bench");
const tools = { add: tool({ description, inputSchema: schema, execute: add }) };

serve(async (message) => {
  let answer = "";
  for await (const part of streamText({ model, system: prompt, prompt: message, tools, stopWhen: stepCountIs(100) }).fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") answer += part.text;
  }
  return answer;
});
