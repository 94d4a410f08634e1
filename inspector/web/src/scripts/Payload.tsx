import { structure } from "../lib/json";
import { Code } from "../ui/Code";

/** An operation's input or output. A field of several lines, such as a file or what a command printed, gets a block of its own. */
export function Payload({ what, content }: { what: string; content: unknown }) {
  const value = typeof content === "string" ? structure(content) : content;
  if (value === undefined) return <Code what={what} text={content as string} />;
  const fields = value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
  const texts = fields.filter(([, field]) => typeof field === "string" && field.includes("\n"));
  if (texts.length === 0) return <Code what={what} value={value} />;
  const rest = fields.filter((field) => !texts.includes(field));
  return (
    <>
      {rest.length > 0 && <Code what={what} value={Object.fromEntries(rest)} />}
      {texts.map(([name, text]) => [
        <small key={name}>{name}</small>,
        <Code key={`${name} text`} what={name} text={text} verbatim />,
      ])}
    </>
  );
}
