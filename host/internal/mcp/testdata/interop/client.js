// Drives a server with the official client, and prints what it saw as JSON.
// Its argument is {command, args} or {url, token}, with calls, and with answers if it may be asked.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const plan = JSON.parse(process.argv[2]);
const seen = { questions: [], results: [] };
const client = new Client({ name: "interop", version: "1" }, { capabilities: plan.answers ? { elicitation: {} } : {} });
if (plan.answers) {
  client.setRequestHandler(ElicitRequestSchema, (request) => {
    seen.questions.push(request.params.message);
    return plan.answers.shift();
  });
}
await client.connect(
  plan.url
    ? new StreamableHTTPClientTransport(new URL(plan.url), { requestInit: { headers: { Authorization: `Bearer ${plan.token}` } } })
    : new StdioClientTransport({ command: plan.command, args: plan.args, env: process.env }),
);
seen.tools = (await client.listTools()).tools;
for (const call of plan.calls) {
  seen.results.push(await client.callTool(call));
}
await client.close();
console.log(JSON.stringify(seen));
