import { href } from "../lib/router";
import { Icon } from "../ui/Icon";

export function PluginLinks({ names }: { names: string[] }) {
  return (
    <span class="tags">
      {names.map((name) => (
        <a key={name} class="chip" href={href(["plugins", name])}>
          <Icon name="plugin" /> {name}
        </a>
      ))}
    </span>
  );
}
