// The Foundry SDK for AssemblyScript. A project's asconfig.json extends the one
// beside this folder, and its entry file registers the plugin's parts.

export { Call, Result } from "./call";
export { config, HostResult, host } from "./host";
export { Json, JsonKind } from "./json";
export {
  Agent,
  addAgent,
  addContextProvider,
  addSetting,
  addSubscriber,
  addTool,
  askBrowser,
  askFolder,
  askNet,
  askPayloads,
  askSandbox,
  askSecret,
  ContextProvider,
  describe,
  Secret,
  Setting,
  Subscriber,
  Tool,
} from "./manifest";
