import { useMemo } from "preact/hooks";
import { escaped } from "../lib/json";
import { CopyButton } from "../ui/CopyButton";

/** Past this length a script is not coloured. */
const maxColoured = 50_000;

const keywords =
  "async|await|break|case|catch|class|const|continue|default|delete|do|else|finally|for|function|if|in|instanceof|let|new|of|return|switch|throw|try|typeof|var|while";

/** Enough of JavaScript to colour it. The group that matches picks the class. */
const token = new RegExp(
  [
    /(\/\/.*|\/\*[\s\S]*?(?:\*\/|$))/.source,
    /("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\]|\\[\s\S])*`?)/.source,
    /\b(\d[\w.]*|true|false|null|undefined)\b/.source,
    `(?<![.\\w$])(${keywords})\\b`,
    /([\w$]+)(?=\()/.source,
    /[\w$]+|[^\w$/"'`]+|[\s\S]/.source,
  ].join("|"),
  "g",
);

const classes = ["muted", "json-string", "json-atom", "json-key", "called"];

/** What would be invisible, turn the text round, or end a line for the engine and not for the reader. */
const hidden = /((?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029])/u;

function lines(code: string) {
  const rows: preact.ComponentChildren[][] = [[]];
  for (const [text, ...groups] of code.length > maxColoured ? [[code]] : code.matchAll(token)) {
    const style = classes[groups.findIndex(Boolean)];
    for (const [i, line] of text.split("\n").entries()) {
      if (i > 0) rows.push([]);
      const parts = line.split(hidden).map((part, n) => (n % 2 ? <mark>{escaped(part)}</mark> : part));
      rows.at(-1)?.push(style ? <span class={style}>{parts}</span> : parts);
    }
  }
  return rows;
}

/** A script with its lines numbered, as its errors count them. The line that an error names is marked. */
export function Script({ code, error }: { code: string; error?: string }) {
  const rows = useMemo(() => lines(code.replace(/\r\n/g, "\n").replace(/\n+$/, "")), [code]);
  const failed = Number(/\bline (\d+)/.exec(error?.split("\n")[0] ?? "")?.[1]);
  return (
    <div class="code script">
      <pre style={{ "--digits": `${String(rows.length).length}ch` }}>
        {rows.map((row, i) => (
          <span class={i + 1 === failed ? "line at-fault" : "line"}>{row}</span>
        ))}
      </pre>
      <CopyButton text={code} what="the script" />
    </div>
  );
}
