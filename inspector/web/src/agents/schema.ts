import { parse } from "../lib/json";

type Schema = {
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  default?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
};

/** An argument of a tool. What is typed into a field is JSON, unless its type is string. */
export type Field = {
  name: string;
  type: string;
  required: boolean;
  description: string;
  choices?: unknown[];
  placeholder?: string;
};

/** The fields of a schema, with the required ones first. A plugin wrote the schema, so none of its shape is assumed. */
export function fieldsOf(inputSchema: unknown): Field[] {
  const schema = (inputSchema ?? {}) as Schema;
  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties ?? {}).map(([name, property]): Field => {
    const type = String([property?.type].flat().find((t) => t !== "null") ?? "JSON");
    return {
      name,
      type,
      required: required.includes(name),
      description: String(property?.description ?? ""),
      choices: Array.isArray(property?.enum) ? property.enum : type === "boolean" ? [true, false] : undefined,
      placeholder: JSON.stringify(property?.default) ?? (type === "array" ? "[…]" : type === "object" ? "{…}" : undefined),
    };
  });
  return fields.sort((a, b) => Number(b.required) - Number(a.required));
}

/** Makes the arguments from what was typed. Empty fields are left out, but for a required string. */
export function argumentsOf(fields: Field[], typed: Map<string, string>): Record<string, unknown> {
  const entries = fields.flatMap(({ name, type, required, choices }): [string, unknown][] => {
    const text = typed.get(name) ?? "";
    if (type === "string" && !choices) return text || required ? [[name, text]] : [];
    try {
      return text.trim() ? [[name, parse<unknown[]>(`[${text}]`)[0]]] : [];
    } catch {
      throw new Error(`${name} must be ${/^(number|integer)$/.test(type) ? "a number" : "JSON"}.`);
    }
  });
  return Object.fromEntries(entries);
}
