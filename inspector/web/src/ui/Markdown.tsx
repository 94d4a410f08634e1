import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Code } from "./Code";

/** Past this length a text is shown as it is, since the lexer's time is not linear. */
const maxLength = 100_000;

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

const decode = (text: string) => text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (all, name) => entities[name] ?? all);

function link(target: string, children: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return children;
  return (
    <a href={target} title={target} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

const nodes = (tokens: Token[] = []): ComponentChildren => tokens.map((token) => node(token as MarkedToken));

/** HTML stays text, and an image becomes a link, so that showing a message fetches nothing. */
function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{nodes(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 1)}`, null, nodes(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, nodes(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code what="the code" text={token.text} verbatim />;
    case "link":
      return link(token.href, nodes(token.tokens));
    case "image":
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "list": {
      const items = token.items.map((item) => h("li", null, item.task && (item.checked ? "☑ " : "☐ "), nodes(item.tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table": {
      const row = (tag: string, cells: typeof token.header) =>
        h("tr", null, ...cells.map((cell) => h(tag, { class: cell.align ?? undefined }, nodes(cell.tokens))));
      return (
        <table>
          <thead>{row("th", token.header)}</thead>
          <tbody>{token.rows.map((cells) => row("td", cells))}</tbody>
        </table>
      );
    }
    case "text":
      return token.tokens ? nodes(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
    default:
      return <span class="verbatim">{token.raw}</span>;
  }
}

export function Markdown({ text }: { text: string }) {
  // Preact passes over a node that it has seen, so a streaming text redraws only its last block.
  const drawn = useRef<{ raw: string; node: ComponentChildren }[]>([]);
  const content = useMemo(() => {
    try {
      if (text.length <= maxLength) {
        drawn.current = Lexer.lex(text, { gfm: true, breaks: true }).map((token, i) => {
          const old = drawn.current[i];
          return old?.raw === token.raw ? old : { raw: token.raw, node: node(token as MarkedToken) };
        });
        return drawn.current.map((block) => block.node);
      }
    } catch {
      // Nesting deep enough to overflow the stack is shown as plain text too.
    }
    return <Code what="the text" text={text} verbatim />;
  }, [text]);
  return <div class="markdown">{content}</div>;
}
