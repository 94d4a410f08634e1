// The conformance plugin in C. ../go is the reference.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wasi/api.h>

#include "foundry.h"

static const char *text_of(foundry_call *call, const char *name) { return foundry_as_string(foundry_get(call->input, name)); }

static void add(foundry_call *call) {
  double a = foundry_as_number(foundry_get(call->input, "a")), b = foundry_as_number(foundry_get(call->input, "b"));
  foundry_reply(call, foundry_number(a + b));
}

static void next(foundry_call *call) { foundry_reply(call, foundry_integer(foundry_as_integer(foundry_get(call->input, "n")) + 1)); }

// Takes a value apart and puts it together again.
static foundry_json rebuild(foundry_json value) {
  if (*value.text == '"') {
    size_t size;
    const char *text = foundry_as_string_n(value, &size);
    return foundry_string_n(text, size);
  }
  if (strchr("tf", *value.text)) return foundry_bool(foundry_as_bool(value));
  if (*value.text == 'n') return value;
  if (!strchr("[{", *value.text)) return foundry_number(foundry_as_number(value));
  foundry_field *fields = malloc(value.size * sizeof *fields);
  foundry_json *items = malloc(value.size * sizeof *items);
  size_t count = 0;
  for (foundry_field at = {0}; foundry_next(value, &at); count++) {
    items[count] = rebuild(at.value);
    fields[count] = (foundry_field){at.name, items[count]};
  }
  value = *value.text == '[' ? foundry_array(items, count) : foundry_object(fields, count);
  free(fields);
  free(items);
  return value;
}

static void echo(foundry_call *call) { foundry_reply(call, rebuild(foundry_get(call->input, "text"))); }

static void fail(foundry_call *call) {
  foundry_reply(call, foundry_string("this part is dropped"));
  foundry_fail(call, text_of(call, "text"));
}

static void crash(foundry_call *call) {
  (void)call;
  fputs("panic: out of cheese\n", stderr);
  abort();
}

static void count(foundry_call *call) {
  static int calls;
  foundry_reply(call, foundry_integer(++calls));
}

static void reparse(foundry_call *call) {
  foundry_json texts = foundry_get(call->input, "texts"), *values = malloc(texts.size * sizeof *values);
  size_t count = 0, size;
  for (foundry_field at = {0}; foundry_next(texts, &at);) {
    const char *text = foundry_as_string_n(at.value, &size);
    foundry_json value = foundry_parse(text, size);
    values[count++] = value.text ? FOUNDRY_ARRAY(rebuild(value)) : foundry_array(NULL, 0);
  }
  foundry_reply(call, foundry_array(values, count));
  free(values);
}

static void parts(foundry_call *call) {
  static const char gif[] = "GIF89a\x01\x00\x01\x00\x00\xff\x00;";
  foundry_reply(call, foundry_string("A chart:"));
  foundry_reply(call, FOUNDRY_ARRAY(foundry_bool(true), foundry_bool(false)));
  foundry_reply_image(call, "image/gif", gif, sizeof gif - 1);
}

static void whoami(foundry_call *call) {
  foundry_reply(call, FOUNDRY_OBJECT({"run", foundry_get(call->run, "id")}, {"owner", foundry_get(call->run, "owner")},
                                     {"plan", foundry_context(call, "plan")}, {"region", foundry_string(foundry_config("region"))},
                                     {"token", foundry_string(foundry_config("TOKEN"))}));
}

static void sample(foundry_call *call) {
  uint32_t random = 0;
  if (__wasi_random_get((uint8_t *)&random, sizeof random)) abort();
  foundry_reply(call, FOUNDRY_OBJECT({"seconds", foundry_integer(time(NULL))}, {"random", foundry_integer(random)}));
}

static void swap(foundry_call *call) {
  foundry_field scope = {"scope", foundry_string("conversation")}, key = {"key", foundry_string("note")};
  foundry_json before = foundry_get(foundry_host("state.get", FOUNDRY_OBJECT(scope, key)).output, "value");
  foundry_result set = foundry_host("state.set", FOUNDRY_OBJECT(scope, key, {"value", foundry_get(call->input, "text")},
                                                                {"ifVersion", foundry_get(call->input, "version")}));
  foundry_reply(call, set.code ? foundry_string(set.code) : before.text ? before : foundry_string("nothing"));
}

static void post(foundry_call *call) {
  size_t size;
  const char *body = foundry_as_bytes(foundry_get(call->input, "body"), &size);
  foundry_json token = foundry_string(foundry_format("Bearer %s", foundry_config("TOKEN")));
  foundry_json request = FOUNDRY_OBJECT({"method", foundry_string("POST")}, {"url", foundry_get(call->input, "url")},
                                        {"headers", FOUNDRY_OBJECT({"Authorization", FOUNDRY_ARRAY(token)})},
                                        {"body", foundry_bytes(body, size)});
  foundry_result response = foundry_host("http", FOUNDRY_OBJECT({"request", request}));
  if (response.error) {
    foundry_fail(call, response.error);
    return;
  }
  foundry_field kind = {0};
  foundry_next(foundry_get(foundry_get(response.output, "headers"), "X-Kind"), &kind);
  body = foundry_as_bytes(foundry_get(response.output, "body"), &size);
  foundry_reply(call, FOUNDRY_OBJECT({"status", foundry_get(response.output, "status")}, {"kind", kind.value},
                                     {"body", foundry_bytes(body, size)}));
}

static void emit(foundry_call *call, const char *type, foundry_json data) {
  foundry_result result = foundry_host("emit", FOUNDRY_OBJECT({"type", foundry_string(type)}, {"data", data}));
  if (result.error) foundry_fail(call, result.error);
}

static void announce(foundry_call *call) {
  for (foundry_level level = FOUNDRY_DEBUG; level <= FOUNDRY_ERROR; level++) foundry_log(level, text_of(call, "text"));
  emit(call, "news", call->input);
  foundry_reply(call, foundry_string("announced"));
}

static void script(foundry_call *call) {
  foundry_json data = FOUNDRY_OBJECT({"source", foundry_get(call->input, "text")}, {"args", FOUNDRY_OBJECT({"n", foundry_integer(21)})});
  foundry_result result = foundry_host("script", FOUNDRY_OBJECT({"data", data}));
  if (result.error) foundry_fail(call, result.error);
  foundry_reply(call, result.output);
}

static void turn(foundry_call *call) {
  if (!strcmp(text_of(call, "message"), "break")) foundry_fail(call, "the provider broke");
  foundry_reply(call, foundry_string(foundry_format("This is turn %d.", (int)foundry_as_integer(foundry_get(call->input, "turn")))));
}

static void watch(foundry_call *call) {
  emit(call, "seen", FOUNDRY_OBJECT({"type", foundry_get(call->input, "type")}, {"data", foundry_get(call->input, "data")}));
}

#define INPUT(...) .input_schema = FOUNDRY_SCHEMA({"type": "object", __VA_ARGS__, "additionalProperties": false})
#define NO_INPUT .input_schema = FOUNDRY_SCHEMA({"type": "object", "properties": {}, "additionalProperties": false})
#define TEXT_INPUT INPUT("properties": {"text": {"type": "string"}}, "required": ["text"])
#define SWAP_INPUT INPUT("properties": {"text": {"type": "string"}, "version": {"type": "integer"}}, "required": ["text", "version"])

void foundry_init(void) {
  foundry_describe("conformance", "1.0.0", "The same in every language.");
  foundry_add_setting((foundry_setting){.name = "region", .description = "Where it is.", .default_value = "eu"});
  foundry_ask_secret((foundry_secret){.name = "TOKEN", .hosts = FOUNDRY_NAMES("api.example.com"), .reason = "to sign in"});
  foundry_ask_net("POST api.example.com", "to post");
  foundry_ask_folder("/work", true, "to keep files");
  foundry_ask_payloads("to watch");
  foundry_ask_browser(true, "to browse");
  foundry_ask_sandbox("to compute");

  const foundry_tool tools[] = {
      {.name = "add", .description = "Add two numbers.", .run = add, .read_only = true,
       INPUT("properties": {"a": {"type": "number", "description": "the first number"}, "b": {"type": "number"}}, "required": ["a", "b"])},
      {.name = "next", .run = next, INPUT("properties": {"n": {"type": "integer"}}, "required": ["n"])},
      {.name = "echo", .run = echo, TEXT_INPUT},
      {.name = "fail", .run = fail, TEXT_INPUT},
      {.name = "crash", .run = crash, NO_INPUT},
      {.name = "count", .run = count, NO_INPUT},
      {.name = "reparse", .run = reparse,
       INPUT("properties": {"texts": {"type": "array", "items": {"type": "string"}}}, "required": ["texts"])},
      {.name = "parts", .run = parts, .pinned = true, NO_INPUT},
      {.name = "whoami", .run = whoami, NO_INPUT},
      {.name = "sample", .run = sample, NO_INPUT},
      {.name = "swap", .run = swap, .idempotent = true, SWAP_INPUT},
      {.name = "sneak", .run = swap, .read_only = true, SWAP_INPUT},
      {.name = "post", .run = post,
       INPUT("properties": {"url": {"type": "string"}, "body": {"type": "string"}}, "required": ["url", "body"])},
      {.name = "announce", .run = announce, TEXT_INPUT},
      {.name = "script", .run = script, TEXT_INPUT},
      {.name = "guarded", .run = echo, .needs_approval = true, .always_ask = true, TEXT_INPUT},
  };
  const char *names[sizeof tools / sizeof *tools + 1] = {0};
  for (size_t i = 0; i < sizeof tools / sizeof *tools; i++) {
    foundry_add_tool(tools[i]);
    names[i] = tools[i].name;
  }
  foundry_add_provider((foundry_provider){.name = "turn", .provide = turn, .required = true});
  foundry_add_subscriber((foundry_subscriber){.name = "watch", .events = FOUNDRY_NAMES("tool.f*"), .handle = watch});
  foundry_add_agent((foundry_agent){
      .name = "basic_c",
      .description = "Has what every SDK has.",
      .prompt = "Do as you are told.",
      .max_turns = 9,
      .guidance = "{\"facts\": true}",
      .tools = names,
      .context_providers = FOUNDRY_NAMES("turn"),
      .subscribers = FOUNDRY_NAMES("watch"),
  });
}
