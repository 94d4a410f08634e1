import { useErrorBoundary } from "preact/hooks";
import { AgentView } from "../agents/AgentView";
import { Catalogue } from "../agents/Catalogue";
import { InstanceView } from "../agents/InstanceView";
import { PluginView } from "../agents/PluginView";
import { Automations } from "../automations/Automations";
import { Chat } from "../chat/Chat";
import { HostView } from "../host/HostView";
import { href } from "../lib/router";
import { Overview } from "../overview/Overview";
import { Compare } from "../runs/Compare";
import { RunList } from "../runs/RunList";
import { RunView } from "../runs/RunView";
import { HandOff } from "../scripts/HandOff";
import { Empty } from "../ui/Empty";
import { Page } from "../ui/Page";
import { Problem } from "../ui/Problem";

/** The view that an address names. */
export function View({ segments: [root = "", id, rest] }: { segments: string[] }) {
  const [error] = useErrorBoundary(console.error);
  if (error) {
    return (
      <Page title="This view failed">
        <Problem error={String(error)} />
      </Page>
    );
  }
  switch (root) {
    case "":
      return <Overview />;
    case "chat":
      return <Chat instanceId={id} conversationId={rest} />;
    case "runs":
      return id ? <RunView id={id} /> : <RunList />;
    case "compare":
      return <Compare />;
    case "agents":
      return id ? <AgentView name={id} /> : <Catalogue />;
    case "instances":
      return id ? <InstanceView id={id} /> : <Catalogue />;
    case "plugins":
      return id ? <PluginView name={id} /> : <Catalogue />;
    case "handoff":
      return id ? <HandOff id={id} /> : <Overview />;
    case "automations":
      return <Automations />;
    case "host":
      return <HostView />;
    default:
      return (
        <Page title="Not found">
          <Empty icon="search" title="There is no view at this address">
            <a href={href([])}>Go to the overview</a>
          </Empty>
        </Page>
      );
  }
}
