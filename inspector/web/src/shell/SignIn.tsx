import { refusedToken, token } from "../api/client";
import { useCell } from "../lib/cell";
import { useTitle } from "../lib/theme";
import { Problem } from "../ui/Problem";
import { Brand } from "./Brand";

export function SignIn() {
  useTitle("Sign in");
  const refused = useCell(refusedToken);
  function onSubmit(e: SubmitEvent) {
    e.preventDefault();
    const typed = String(new FormData(e.target as HTMLFormElement).get("token")).trim();
    // The whole link will do as well as its token.
    const given = new URLSearchParams(typed.split("#")[1]).get("token") ?? typed;
    // The server may have changed since it refused this one.
    if (given === token.value) location.reload();
    token.set(given);
  }
  return (
    <main class="gate">
      <form class="card form" onSubmit={onSubmit}>
        <Brand />
        <h1>Sign in with a token</h1>
        <p class="muted">
          <code>foundry dev</code> prints a link that holds one, and <code>foundry token</code> makes more.
        </p>
        <Problem error={refused && "That token is unknown, expired or revoked."} />
        <label>
          Token
          <input name="token" type="password" required autocomplete="off" ref={(input) => input?.focus()} />
        </label>
        <button type="submit" class="button primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
