import { Problem } from "./Problem";

/** Stands in for data that has not come, or says why it will not. */
export function Pending({ error }: { error?: Error }) {
  return <div class="pending">{error ? <Problem error={error} /> : <p aria-busy="true">Loading…</p>}</div>;
}
