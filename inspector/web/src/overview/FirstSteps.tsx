import { useUsualInstance } from "../api/routes";
import { href } from "../lib/router";
import { Icon } from "../ui/Icon";

export function FirstSteps() {
  const agent = useUsualInstance()?.agent;
  return (
    <section class="welcome">
      <h2>Nothing has run yet</h2>
      <p class="muted">The server is up. What its agents do will show here as it happens.</p>
      <div class="cards">
        <a class="card tile" href={href(["chat"])} data-item>
          <Icon name="chat" />
          <strong>Chat with {agent ?? "an agent"}</strong>
          <span class="muted">Send a message, and watch the reply and its tool calls arrive.</span>
        </a>
        <a class="card tile" href={href(["agents"])} data-item>
          <Icon name="plugin" />
          <strong>Try a tool</strong>
          <span class="muted">See what each plugin may reach, and call its tools with no model.</span>
        </a>
        <div class="card tile">
          <Icon name="tool" />
          <strong>Start a run from code</strong>
          <span class="muted">
            Send <code>{`{"agent": "${agent ?? "NAME"}", "message": "Hello"}`}</code> to <code>POST {href(["api", "runs"])}</code>{" "}
            with your token.
          </span>
        </div>
      </div>
    </section>
  );
}
