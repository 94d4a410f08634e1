import { href } from "../lib/router";
import { Icon } from "../ui/Icon";

export function PluginLinks({ names, loaded }: { names: string[]; loaded: string[] }) {
  return (
    <span class="tags">
      {names.map((name) =>
        loaded.includes(name) ? (
          <a key={name} class="chip" href={href(["plugins", name])}>
            <Icon name="plugin" /> {name}
          </a>
        ) : (
          <span key={name} class="chip">
            {name}
          </span>
        ),
      )}
    </span>
  );
}
