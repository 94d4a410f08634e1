import { randomUUID } from "node:crypto";
import { type AIMessageChunk, SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAICompletions } from "@langchain/openai";
import { add, baseURL, description, prompt, schema, serve } from "./agent.js";

const tools = [tool(add, { name: "add", description, schema })];
const model = new ChatOpenAICompletions({ model: "bench", apiKey: "none", configuration: { baseURL } }).bindTools(tools);
const system = new SystemMessage(prompt);

// The node reads the stream itself. The model's "streaming" option would download a tokenizer to estimate usage.
async function ask(state: typeof MessagesAnnotation.State) {
  let reply: AIMessageChunk | undefined;
  for await (const chunk of await model.stream([system, ...state.messages])) reply = reply?.concat(chunk) ?? chunk;
  return { messages: reply ? [reply] : [] };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", ask)
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition, ["tools", END])
  .addEdge("tools", "model")
  .compile({ checkpointer: SqliteSaver.fromConnString("checkpoints.db") });

serve(async (message) => {
  const { messages } = await graph.invoke(
    { messages: [message] },
    { configurable: { thread_id: randomUUID() }, recursionLimit: 100 },
  );
  return messages.at(-1)?.text ?? "";
});
