import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";

export function Problem({ error, children }: { error?: Error | string; children?: ComponentChildren }) {
  if (!error) return null;
  return (
    <div class="problem" role="alert">
      <Icon name="alert" />
      <div>
        <p>{typeof error === "string" ? error : error.message}</p>
        {children}
      </div>
    </div>
  );
}
