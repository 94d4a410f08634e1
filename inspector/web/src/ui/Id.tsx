import { CopyButton } from "./CopyButton";

/** An id or a hash, cut short, with a button that copies all of it. */
export function Id({ value, to }: { value: string; to?: string }) {
  const short = value.length > 18 ? `${value.slice(0, 8)}…${value.slice(-5)}` : value;
  return (
    <span class="id" title={value}>
      {to ? <a href={to}>{short}</a> : short}
      <CopyButton text={value} what={value} />
    </span>
  );
}
