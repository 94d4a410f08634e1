import { Json, JsonKind } from "./json";

/** What a tool, a context provider or a subscriber is called with. */
export class Call {
  constructor(
    /** A tool's arguments, which fit its schema; a provider's {message, turn}; or an event. */
    readonly input: Json,
    /** {id, conversationId, instanceId, agent, callId, owner}. The model can set none of it. */
    readonly run: Json,
  ) {}

  /** Returns a key of the run's context, or else of the instance's. */
  context(key: string): Json {
    const value = this.run.get("context").get(key);
    return value.isMissing ? this.run.get("instanceContext").get(key) : value;
  }
}

/** The answer to a call: any number of parts, or a failure. */
export class Result {
  private constructor(
    readonly content: Json[],
    readonly failure: string | null = null,
  ) {}

  /** A success with nothing to say. */
  static none(): Result {
    return new Result([]);
  }

  /** A string is text, and anything else that Json.from takes is JSON. */
  static of<T>(value: T): Result {
    const json = Json.from(value);
    const type = json.kind === JsonKind.String ? "text" : "json";
    const part = Json.object().set("type", type);
    return new Result([part.set(type, json.isMissing ? new Json(JsonKind.Null) : json)]);
  }

  /** An image of type image/png, image/jpeg, image/gif or image/webp. */
  static image(mimeType: string, data: Uint8Array): Result {
    return new Result([Json.object().set("type", "image").set("mimeType", mimeType).set("data", data)]);
  }

  /** The model sees a tool's message, and the run goes on. */
  static error(message: string): Result {
    return new Result([], message);
  }

  /** Returns the parts of both results, or the first failure. */
  and(other: Result): Result {
    return new Result(this.content.concat(other.content), this.failure !== null ? this.failure : other.failure);
  }
}
