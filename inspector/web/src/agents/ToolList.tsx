import { can } from "../api/client";
import type { Tool } from "../api/types";
import { setParams, useRoute } from "../lib/router";
import { Code } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { Section } from "../ui/Section";
import { ToolForm } from "./ToolForm";

type Props = { tools: Tool[]; callable: string[]; source?: (tool: Tool) => string };

/** Tools with their schemas. Those of the callable plugins have a form. */
export function ToolList({ tools, callable, source }: Props) {
  const chosen = useRoute().param("tool");
  if (tools.length === 0) return null;
  return (
    <Section title="Tools">
      <div class="card tools">
        {tools.map((tool) => (
          <Fold
            key={tool.name}
            open={tool.name === chosen}
            onToggle={(open) => (open || tool.name === chosen) && setParams({ tool: open ? tool.name : "" })}
            summary={
              <>
                <b class="mono">{tool.name}</b>
                <span class="cut muted grow">{tool.description}</span>
                {tool.readOnly && <span class="tag wide">read-only</span>}
                {tool.idempotent && <span class="tag wide">idempotent</span>}
                {tool.needsApproval !== "never" && (
                  <span class="tag warn">{tool.needsApproval === "always" ? "needs" : "may need"} approval</span>
                )}
                {source && <small class="tool-source cut wide">{source(tool)}</small>}
              </>
            }
          >
            {(tool.description?.length ?? 0) > 60 && <p class="verbatim muted">{tool.description}</p>}
            <div class="pair">
              {can("admin") && callable.includes(tool.plugin) && <ToolForm tool={tool} />}
              <Code what="the schema" value={tool.inputSchema ?? {}} />
            </div>
          </Fold>
        ))}
      </div>
    </Section>
  );
}
