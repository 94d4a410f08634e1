import { useMemo, useState } from "preact/hooks";
import { count } from "../lib/format";
import { pretty, structure } from "../lib/json";
import { CopyButton } from "./CopyButton";

/** How many characters are shown until the rest is asked for. */
const fold = 12_000;

const jsonToken = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

function highlight(json: string) {
  return json.split(jsonToken).map((part, i) => {
    if (i % 2 === 0) return part;
    return <span class={part.endsWith(":") ? "json-key" : part.startsWith('"') ? "json-string" : "json-atom"}>{part}</span>;
  });
}

type Props = {
  /** Names the block for its copy button. */
  what: string;
  value?: unknown;
  /** In place of a value. Text that holds JSON is indented, unless it is verbatim. */
  text?: string;
  verbatim?: boolean;
};

export function Code({ what, value, text, verbatim }: Props) {
  const [whole, setWhole] = useState(false);
  const { source, content } = useMemo(() => {
    const json = text === undefined ? value : verbatim ? undefined : structure(text);
    const source = json === undefined ? (text ?? "") : pretty(json);
    const head = source.slice(0, fold);
    return { source, content: json === undefined ? head : highlight(head) };
  }, [value, text, verbatim]);
  return (
    <div class="code">
      <pre>{whole ? source : content}</pre>
      <CopyButton text={text ?? source} what={what} />
      {source.length > fold && !whole && (
        <button type="button" class="more" onClick={() => setWhole(true)}>
          Show {count(source.length - fold)} more characters
        </button>
      )}
    </div>
  );
}
