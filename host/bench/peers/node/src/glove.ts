// The package's main entry also loads the clients of other providers, so these are its narrow ones.
import type { Message, StoreAdapter, TokenConsumptionCounter } from "glove-core/core";
import { Displaymanager } from "glove-core/display-manager";
import { Glove } from "glove-core/glove";
import { OpenAICompatAdapter } from "glove-core/models/openai-compat";
import { add, baseURL, description, prompt, schema, serve } from "./agent.js";

/** The least that a store may be. The default one adds tools to each request, which no other contender sends. */
class Store implements StoreAdapter {
  identifier = "bench";
  #messages: Message[] = [];
  #tokens = 0;
  #turns = 0;

  async getMessages() {
    return this.#messages;
  }
  async appendMessages(messages: Message[]) {
    this.#messages.push(...messages);
  }
  async getTokenCount() {
    return this.#tokens;
  }
  async addTokens(used: TokenConsumptionCounter) {
    this.#tokens += used.tokens_in + used.tokens_out;
  }
  async getTurnCount() {
    return this.#turns;
  }
  async incrementTurn() {
    this.#turns++;
  }
  async resetCounters() {
    this.#tokens = this.#turns = 0;
  }
}

const model = new OpenAICompatAdapter({ baseURL, apiKey: "none", model: "bench", stream: true });

serve(async (message) => {
  let answer = "";
  const glove = new Glove({
    store: new Store(),
    model,
    displayManager: new Displaymanager(),
    systemPrompt: prompt,
    serverMode: true,
    compaction_config: { compaction_instructions: "Summarize the conversation." },
  });
  glove.fold({ name: "add", description, inputSchema: schema, do: async (input) => ({ status: "success", data: add(input) }) });
  glove.addSubscriber({
    async record(type, data) {
      if (type === "text_delta" && "text" in data) answer += data.text;
    },
  });
  await glove.build().processRequest(message);
  return answer;
});
