import type { Content } from "../api/types";
import { Code } from "./Code";
import { Fold } from "./Fold";
import { Icon } from "./Icon";
import { Markdown } from "./Markdown";

function part(content: Content, as: "markdown" | "plain" | "code") {
  const { type, text, data, mimeType = "", name = type } = content;
  if (type === "json") return <Code what="the JSON" value={content.json} />;
  if (type === "text") {
    if (!text) return null;
    if (as === "code") return <Code what="the text" text={text} />;
    return as === "markdown" ? <Markdown text={text} /> : <p class="verbatim">{text}</p>;
  }
  if (data && /^image\/(png|jpeg|gif|webp)$/.test(mimeType)) {
    return <img class="picture" alt={name} src={`data:${mimeType};base64,${data}`} />;
  }
  const label = (
    <>
      <Icon name="file" /> {name}
    </>
  );
  if (text) {
    return (
      <Fold class="boxed" summary={label}>
        <Code what={name} text={text} verbatim />
      </Fold>
    );
  }
  return data ? (
    <a class="chip" download={name} href={`data:application/octet-stream;base64,${data}`}>
      {label}
    </a>
  ) : (
    <span class="chip">{label}</span>
  );
}

/** The content of a message. */
export function Parts({ content = [], as }: { content?: Content[]; as: "markdown" | "plain" | "code" }) {
  return <div class="parts">{content.map((c) => part(c, as))}</div>;
}
