import { href } from "../lib/router";
import { isOwner } from "./client";
import type { AgentPage, Instance, InstancePage, PluginPage, Run, RunPage, RunSetup } from "./types";
import { changesRuns, useQuery } from "./useQuery";

const limit = 1000;

/** For what foundry dev may reload, which is no event. */
export const reloadable = { every: 2000 };

export const useAgents = () => useQuery<AgentPage>(href(["api", "agents"], { limit }));

export const useInstances = () => useQuery<InstancePage>(href(["api", "instances"], { limit }));

export const usePlugins = () => useQuery<PluginPage>(isOwner() ? undefined : href(["api", "plugins"], { limit }), reloadable);

export const useRuns = (filter: Parameters<typeof href>[1], keep = false) =>
  useQuery<RunPage>(href(["api", "runs"], filter), { on: changesRuns, keep });

export const useRun = (id: string | undefined) => useQuery<Run>(id && href(["api", "runs", id]), { on: changesRuns });

export const useSetup = (run: Run | undefined) =>
  useQuery<RunSetup>(run && !isOwner() ? href(["api", "runs", run.id, "setup"]) : undefined, { fixed: true });

/** The instance to offer when none is named: "default", or else the first whose agent is not another's subagent. */
export function useUsualInstance(): Instance | undefined {
  const agents = useAgents().data?.agents;
  const instances = useInstances().data?.instances ?? [];
  const isSubagent = (name: string) => agents?.some((a) => a.tools?.some((tool) => !tool.plugin && tool.name === name));
  return agents && (instances.find((i) => i.id === "default") ?? instances.find((i) => !isSubagent(i.agent)) ?? instances[0]);
}
