import type { Instance } from "../api/types";
import { href } from "../lib/router";
import { Id } from "../ui/Id";

export function InstanceTable({ instances }: { instances: Instance[] }) {
  return (
    <table class="table">
      <thead>
        <tr>
          <th>Name</th>
          <th class="col-agent">Agent</th>
          <th class="col-agent wide">Owner</th>
          <th class="col-id wide">Id</th>
        </tr>
      </thead>
      <tbody>
        {instances.map((i) => (
          <tr key={i.id}>
            <td>
              <a class="row-link" href={href(["instances", i.id])} data-item>
                {i.name}
              </a>{" "}
              {i.id === i.agent && <span class="tag">default</span>}
            </td>
            <td class="muted">{i.agent}</td>
            <td class="wide muted">{i.owner ?? "–"}</td>
            <td class="wide">
              <Id value={i.id} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
