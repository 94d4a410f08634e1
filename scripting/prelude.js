// Sets up the globals of a script's world, and returns what machine.go calls.
// `call` and `log` reach the parent, and take and give JSON as text.
((call, log) => {
  const { parse, stringify } = JSON;
  const { defineProperty } = Object;
  const global = globalThis;

  const define = (name, value) => defineProperty(global, name, { value, writable: true, configurable: true });

  // JSON would turn these into {} or refuse them.
  function plain(_, value) {
    if (typeof value === "bigint" || value instanceof Error || value instanceof RegExp) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value;
  }

  const encode = (value) => stringify(value, plain) ?? "null";

  function show(value) {
    try {
      return typeof value === "object" && !(value instanceof Error) ? encode(value) : String(value);
    } catch {
      return "[a value that cannot be shown]";
    }
  }

  function ask(name, input) {
    const answer = call(name, encode(input));
    return answer === "" ? undefined : parse(answer);
  }

  const bound = (name) => (input = {}, ...more) => {
    if (input === null || typeof input !== "object" || Array.isArray(input) || more.length > 0) {
      throw new TypeError(`${name} takes one object; describe("${name}") gives its fields`);
    }
    return ask(name, input);
  };

  const print = (...values) => log(values.map(show).join(" "));
  const timers = new Map();
  let lastTimer = 0;
  const kept = new Map(); // the getters of earlier scripts' variables
  let variables = [];

  const builtIn = {
    console: { log: print, info: print, warn: print, error: print, debug: print },
    fns: () => ask("#fns"),
    describe: (name) => ask("#describe", name),
    sleep: (ms) => ask("#sleep", ms),
    setTimeout(callback, ms, ...values) {
      timers.set(++lastTimer, { due: Date.now() + (Number(ms) || 0), run: () => callback(...values) });
      return lastTimer;
    },
    clearTimeout: (id) => void timers.delete(id),
  };

  return {
    encode,
    show,
    stack: (thrown) => String(thrown?.stack),

    begin(names, globals) {
      timers.clear();
      const groups = new Map();
      for (const [name, value] of Object.entries({ ...builtIn, ...parse(globals) })) define(name, value);
      for (const name of parse(names) ?? []) {
        const dot = name.indexOf(".");
        if (dot < 0) {
          define(name, bound(name));
          continue;
        }
        const group = name.slice(0, dot);
        if (!groups.has(group)) groups.set(group, {});
        defineProperty(groups.get(group), name.slice(dot + 1), { value: bound(name), enumerable: true });
      }
      for (const [group, methods] of groups) define(group, methods);
    },

    keep(name, get, set) {
      variables.push({ name, get, set });
      return kept.get(name)?.();
    },

    // Runs the timer that is due first, and reports whether there was one.
    tick() {
      const [first] = [...timers].sort(([, a], [, b]) => a.due - b.due);
      if (!first) return false;
      const [id, timer] = first;
      timers.delete(id);
      ask("#sleep", timer.due - Date.now());
      timer.run();
      return true;
    },

    // Makes the script's variables global. One that it never reached throws, and is left out.
    end() {
      for (const { name, get, set } of variables) {
        try {
          get();
          kept.set(name, get);
          defineProperty(global, name, { get, set, configurable: true });
        } catch {}
      }
      variables = [];
    },
  };
});
