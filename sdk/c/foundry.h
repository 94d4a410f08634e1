// The Foundry SDK for C11, for clang with wasi-libc.
//
// Include it where you like. In one file, define FOUNDRY_IMPLEMENTATION first, and
// write foundry_init.
//
// Whatever these functions return lasts until the current call ends, and is then
// freed for you. Copy what must last longer, and never return a local array.
#ifndef FOUNDRY_H
#define FOUNDRY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// ---- JSON

// The text of one valid JSON value. Zeroed, it is the missing value, which every
// function accepts: an object leaves it out, and an array holds null for it.
typedef struct {
  const char *text;
  size_t size;
} foundry_json;

typedef struct {
  const char *name;
  foundry_json value;
} foundry_field;

// Returns the missing value if the text is not JSON, or is nested over 256 deep.
foundry_json foundry_parse(const char *text, size_t size);
// Returns an object's field, or the missing value.
foundry_json foundry_get(foundry_json object, const char *name);
// Steps through an array's items or an object's fields. Start with *at zeroed. In an
// array, the name stays NULL.
bool foundry_next(foundry_json container, foundry_field *at);

// These give "", 0 or false for a value of another type. A size may be NULL. Text
// and bytes always have a zero byte after them.
const char *foundry_as_string(foundry_json value);
const char *foundry_as_string_n(foundry_json value, size_t *size);
const char *foundry_as_bytes(foundry_json base64, size_t *size);
double foundry_as_number(foundry_json value);
// Exact over all of int64_t. It drops a fraction, and stops at the type's limits.
int64_t foundry_as_integer(foundry_json value);
bool foundry_as_bool(foundry_json value);

// A NULL string gives the missing value, and a number that is not finite gives null.
foundry_json foundry_string(const char *text);
foundry_json foundry_string_n(const char *text, size_t size);
foundry_json foundry_bytes(const void *data, size_t size);
foundry_json foundry_number(double number);
foundry_json foundry_integer(int64_t number);
foundry_json foundry_bool(bool truth);
foundry_json foundry_object(const foundry_field *fields, size_t count);
foundry_json foundry_array(const foundry_json *items, size_t count);

// FOUNDRY_OBJECT({"id", foundry_integer(7)}, {"tags", FOUNDRY_ARRAY(foundry_string("new"))})
#define FOUNDRY_OBJECT(...) foundry_object(FOUNDRY__LIST(foundry_field, __VA_ARGS__))
#define FOUNDRY_ARRAY(...) foundry_array(FOUNDRY__LIST(foundry_json, __VA_ARGS__))
#define FOUNDRY__LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

// Formats as printf does.
__attribute__((format(printf, 1, 2))) const char *foundry_format(const char *format, ...);

// ---- Calls

typedef struct {
  // A tool's arguments, which fit its schema; a provider's {"message", "turn"}; or an event.
  foundry_json input;
  // {"id", "conversationId", "instanceId", "agent", "callId", "owner"}. The model can set none of it.
  foundry_json run;
} foundry_call;

typedef void foundry_handler(foundry_call *call);

// Adds a part to the result. A string is text, and any other value is JSON.
void foundry_reply(foundry_call *call, foundry_json value);
// Adds an image of type image/png, image/jpeg, image/gif or image/webp.
void foundry_reply_image(foundry_call *call, const char *mime_type, const void *data, size_t size);
// Fails the call when its handler returns. The model sees a tool's message, and the run goes on.
void foundry_fail(foundry_call *call, const char *message);
// Returns a key of the run's context, or else of the instance's.
foundry_json foundry_context(const foundry_call *call, const char *key);

// ---- The host, which answers only during a call

typedef struct {
  foundry_json output;
  // Both NULL on success. The code is invalid, denied, conflict, limit or failed.
  const char *code, *error;
} foundry_result;

// Asks for any operation of the ABI, such as "emit", "state.get" or "http", with an object of its fields.
foundry_result foundry_host(const char *op, foundry_json fields);
// Returns a setting or a secret's placeholder, or "".
const char *foundry_config(const char *name);

typedef enum { FOUNDRY_DEBUG, FOUNDRY_INFO, FOUNDRY_WARN, FOUNDRY_ERROR } foundry_level;

// Writes a line to the journal. The model does not see it.
void foundry_log(foundry_level level, const char *message);

// ---- The manifest

// Yours to write. It runs once in each instance, and calls the foundry_add functions.
void foundry_init(void);

// A list of names or patterns: FOUNDRY_NAMES("add", "subtract").
#define FOUNDRY_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
// JSON as a string, with no quotes to escape: FOUNDRY_SCHEMA({"type": "object"}).
#define FOUNDRY_SCHEMA(...) #__VA_ARGS__

// An agent gets the parts that it names, and those that no agent names.
typedef struct {
  const char *name, *description, *prompt;
  const char *model; // the key of a configured model to prefer
  int max_turns;
  const char *const *tools, *const *context_providers, *const *subscribers, *const *subagents;
  const char *output_schema, *compaction_prompt;
  const char *guidance; // goals, facts and forms as the manifest's JSON, with no hooks
} foundry_agent;

typedef struct {
  const char *name, *description;
  const char *input_schema; // NULL allows any object
  foundry_handler *run;
  bool read_only;      // no effects; the host refuses its writes
  bool idempotent;     // a repeat with the same callId does no harm
  bool needs_approval; // a person must agree to each call
  bool always_ask;     // nobody can approve all later calls at once
  bool pinned;         // its results are kept through compaction
} foundry_tool;

// A context provider replies with text for one model request. It is read-only.
typedef struct {
  const char *name, *description;
  foundry_handler *provide;
  bool required; // its failure fails the run
} foundry_provider;

// A subscriber gets events in order, at least once, outside the run.
typedef struct {
  const char *name, *description;
  const char *const *events; // such as "tool.*"; NULL means all
  foundry_handler *handle;
} foundry_subscriber;

typedef struct {
  const char *name, *description, *default_value;
  bool required;
} foundry_setting;

typedef struct {
  const char *name, *reason;
  const char *const *hosts;
  bool raw; // asks for the value itself, in place of a placeholder
} foundry_secret;

void foundry_describe(const char *name, const char *version, const char *description);
void foundry_add_agent(foundry_agent agent);
void foundry_add_tool(foundry_tool tool);
void foundry_add_provider(foundry_provider provider);
void foundry_add_subscriber(foundry_subscriber subscriber);
void foundry_add_setting(foundry_setting setting);

// Asking grants nothing: the user reads the reason, and decides.
void foundry_ask_net(const char *rule, const char *reason);
void foundry_ask_folder(const char *path, bool write, const char *reason);
void foundry_ask_secret(foundry_secret secret);
void foundry_ask_payloads(const char *reason);
// These two are for the operation "script". With evaluate, a script may run code inside pages.
void foundry_ask_browser(bool evaluate, const char *reason);
void foundry_ask_sandbox(const char *reason);

#endif // FOUNDRY_H

#if defined(FOUNDRY_IMPLEMENTATION) && !defined(FOUNDRY__IMPLEMENTED)
#define FOUNDRY__IMPLEMENTED

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// ---- Memory

// The host reports what follows "panic: " as the reason for the crash.
static _Noreturn void foundry__panic(const char *message) {
  fprintf(stderr, "panic: %s\n", message);
  abort();
}

static void *foundry__resize(void *memory, size_t size) {
  if (!(memory = realloc(memory, size))) {
    fputs("fatal error: out of memory\n", stderr);
    abort();
  }
  return memory;
}

typedef struct foundry__chunk {
  struct foundry__chunk *next;
  char data[];
} foundry__chunk;

static foundry__chunk *foundry__chunks;

// Returns size bytes and a zero after them, which last until foundry__release.
static char *foundry__alloc(size_t size) {
  foundry__chunk *chunk = foundry__resize(NULL, sizeof *chunk + size + 1);
  chunk->next = foundry__chunks;
  foundry__chunks = chunk;
  chunk->data[size] = 0;
  return chunk->data;
}

static void foundry__release(void) {
  for (foundry__chunk *chunk; (chunk = foundry__chunks); free(chunk)) foundry__chunks = chunk->next;
}

typedef struct {
  char *data;
  size_t size, capacity;
} foundry__buffer;

static void foundry__put(foundry__buffer *b, const char *data, size_t size) {
  if (!size) return;
  if (size > b->capacity - b->size) b->data = foundry__resize(b->data, b->capacity = b->size + b->size / 2 + size + 64);
  memcpy(b->data + b->size, data, size);
  b->size += size;
}

// Adds an item to a list that is separated by commas.
static void foundry__append(foundry__buffer *list, foundry_json item) {
  if (list->size) foundry__put(list, ",", 1);
  foundry__put(list, item.text, item.size);
}

// Returns the buffer's text between the two ends, and empties the buffer.
static foundry_json foundry__enclose(foundry__buffer *b, const char ends[2]) {
  size_t size = b->size + 2;
  char *text = foundry__alloc(size);
  text[0] = ends[0];
  if (b->size) memcpy(text + 1, b->data, b->size);
  text[size - 1] = ends[1];
  free(b->data);
  *b = (foundry__buffer){0};
  return (foundry_json){text, size};
}

const char *foundry_format(const char *format, ...) {
  va_list args;
  va_start(args, format);
  int size = vsnprintf(NULL, 0, format, args);
  va_end(args);
  if (size < 0) foundry__panic("foundry_format cannot use its format");
  char *text = foundry__alloc((size_t)size);
  va_start(args, format);
  vsnprintf(text, (size_t)size + 1, format, args);
  va_end(args);
  return text;
}

// ---- Reading JSON. Each foundry__skip returns where its thing ends, or NULL if it is malformed.

static const char foundry__escapes[] = "\"\\/bfnrt", foundry__escaped[] = "\"\\/\b\f\n\r\t";
static const char foundry__base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool foundry__at(const char *p, const char *end, const char *any) { return p && p < end && *p && strchr(any, *p); }

static const char *foundry__skip_space(const char *p, const char *end) {
  while (foundry__at(p, end, " \t\r\n")) p++;
  return p;
}

static const char *foundry__skip_digits(const char *p, const char *end) {
  const char *start = p;
  while (p < end && *p >= '0' && *p <= '9') p++;
  return p > start ? p : NULL;
}

static const char *foundry__skip_number(const char *p, const char *end) {
  p += foundry__at(p, end, "-");
  p = foundry__at(p, end, "0") ? p + 1 : foundry__skip_digits(p, end);
  if (foundry__at(p, end, ".")) p = foundry__skip_digits(p + 1, end);
  if (foundry__at(p, end, "eE")) p = foundry__skip_digits(p + 1 + foundry__at(p + 1, end, "+-"), end);
  return p;
}

static const char *foundry__skip_string(const char *p, const char *end) {
  if (!foundry__at(p, end, "\"")) return NULL;
  for (p++; p < end && (unsigned char)*p >= ' '; p++) {
    if (*p == '"') return p + 1;
    if (*p != '\\' || foundry__at(++p, end, foundry__escapes)) continue;
    if (!foundry__at(p, end, "u")) return NULL;
    for (int i = 0; i < 4; i++)
      if (++p == end || !isxdigit((unsigned char)*p)) return NULL;
  }
  return NULL;
}

static const char *foundry__skip(const char *p, const char *end, int depth) {
  if (foundry__at(p, end, "\"")) return foundry__skip_string(p, end);
  if (foundry__at(p, end, "tfn")) {
    const char *word = *p == 't' ? "true" : *p == 'f' ? "false" : "null";
    size_t size = strlen(word);
    return (size_t)(end - p) >= size && !memcmp(p, word, size) ? p + size : NULL;
  }
  if (!foundry__at(p, end, "[{")) return foundry__skip_number(p, end);
  if (depth == 256) return NULL;
  bool object = *p == '{';
  const char *close = object ? "}" : "]";
  p = foundry__skip_space(p + 1, end);
  if (foundry__at(p, end, close)) return p + 1;
  for (;; p = foundry__skip_space(p + 1, end)) {
    if (object) {
      p = foundry__skip_space(foundry__skip_string(p, end), end);
      if (!foundry__at(p, end, ":")) return NULL;
      p = foundry__skip_space(p + 1, end);
    }
    p = foundry__skip_space(foundry__skip(p, end, depth + 1), end);
    if (!foundry__at(p, end, ",")) return foundry__at(p, end, close) ? p + 1 : NULL;
  }
}

foundry_json foundry_parse(const char *text, size_t size) {
  if (!text) return (foundry_json){0};
  const char *end = text + size, *start = foundry__skip_space(text, end), *stop = foundry__skip(start, end, 0);
  return foundry__skip_space(stop, end) == end ? (foundry_json){start, (size_t)(stop - start)} : (foundry_json){0};
}

static bool foundry__starts(foundry_json value, const char *any) { return value.size && strchr(any, *value.text); }

// Steps as foundry_next does, but leaves the key as JSON.
static bool foundry__step(foundry_json container, foundry_json *key, foundry_json *value) {
  if (!foundry__starts(container, "[{")) return false;
  const char *end = container.text + container.size - 1;
  const char *p = value->text ? foundry__skip_space(value->text + value->size, end) : container.text;
  if (p == end || (p = foundry__skip_space(p + 1, end)) == end) return false;
  if (*container.text == '{') {
    *key = (foundry_json){p, (size_t)(foundry__skip_string(p, end) - p)};
    p = foundry__skip_space(foundry__skip_space(p + key->size, end) + 1, end);
  }
  const char *stop = foundry__skip(p, end, 0);
  if (!stop) foundry__panic("a JSON value is nested over 256 deep");
  *value = (foundry_json){p, (size_t)(stop - p)};
  return true;
}

bool foundry_next(foundry_json container, foundry_field *at) {
  foundry_json key = {0};
  if (!foundry__step(container, &key, &at->value)) return false;
  at->name = key.text ? foundry_as_string(key) : NULL;
  return true;
}

foundry_json foundry_get(foundry_json object, const char *name) {
  // Of repeated keys the last counts, as it does when the host checks the schema.
  foundry_json found = {0};
  for (foundry_json key = {0}, value = {0}; foundry__starts(object, "{") && foundry__step(object, &key, &value);) {
    size_t size = key.size - 2;
    const char *text = memchr(key.text, '\\', key.size) ? foundry_as_string_n(key, &size) : key.text + 1;
    if (size == strlen(name) && !memcmp(text, name, size)) found = value;
  }
  return found;
}

static uint32_t foundry__hex(const char *p) { return (uint32_t)strtoul((char[]){p[0], p[1], p[2], p[3], 0}, NULL, 16); }

static char *foundry__put_utf8(char *out, uint32_t c) {
  if (c >= 0xD800 && c < 0xE000) c = 0xFFFD; // half of a pair
  int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
  *out++ = (char)((unsigned char)"\0\xC0\xE0\xF0"[more] | c >> 6 * more);
  while (more--) *out++ = (char)(0x80 | (c >> 6 * more & 0x3F));
  return out;
}

const char *foundry_as_string_n(foundry_json value, size_t *size) {
  if (!foundry__starts(value, "\"")) value = (foundry_json){"\"\"", 2};
  char *text = foundry__alloc(value.size), *out = text;
  for (const char *p = value.text + 1; *p != '"'; p++) {
    if (*p != '\\') {
      *out++ = *p;
    } else if (*++p != 'u') {
      *out++ = foundry__escaped[strchr(foundry__escapes, *p) - foundry__escapes];
    } else {
      uint32_t c = foundry__hex(p + 1);
      p += 4;
      if (c >> 10 == 0x36 && p[1] == '\\' && p[2] == 'u' && foundry__hex(p + 3) >> 10 == 0x37) {
        c = 0x10000 + ((c & 0x3FF) << 10 | (foundry__hex(p + 3) & 0x3FF));
        p += 6;
      }
      out = foundry__put_utf8(out, c);
    }
  }
  *out = 0;
  if (size) *size = (size_t)(out - text);
  return text;
}

const char *foundry_as_string(foundry_json value) { return foundry_as_string_n(value, NULL); }

const char *foundry_as_bytes(foundry_json base64, size_t *size) {
  char *data = (char *)foundry_as_string(base64), *out = data; // decoded in place
  uint32_t bits = 0;
  int count = 0;
  for (const char *p = data, *digit; *p; p++) {
    if (!(digit = strchr(foundry__base64, *p))) continue; // padding, or a line break
    bits = bits << 6 | (uint32_t)(digit - foundry__base64);
    if ((count += 6) >= 8) *out++ = (char)(bits >> (count -= 8));
  }
  *out = 0;
  if (size) *size = (size_t)(out - data);
  return data;
}

static const char *foundry__numeral(foundry_json value) {
  return foundry__starts(value, "-0123456789") ? memcpy(foundry__alloc(value.size), value.text, value.size) : "0";
}

double foundry_as_number(foundry_json value) { return strtod(foundry__numeral(value), NULL); }

int64_t foundry_as_integer(foundry_json value) {
  const char *numeral = foundry__numeral(value);
  if (!strpbrk(numeral, "eE")) return strtoll(numeral, NULL, 10);
  double number = strtod(numeral, NULL);
  return number >= 0x1p63 ? INT64_MAX : number <= -0x1p63 ? INT64_MIN : (int64_t)number;
}

bool foundry_as_bool(foundry_json value) { return foundry__starts(value, "t"); }

// ---- Writing JSON

static foundry_json foundry__literal(const char *text) { return (foundry_json){text, strlen(text)}; }

foundry_json foundry_string_n(const char *text, size_t size) {
  if (!text) return (foundry_json){0};
  foundry__buffer b = {0};
  const char *plain = text, *end = text + size;
  for (const char *p = text; p < end; p++) {
    unsigned char c = (unsigned char)*p;
    if (c >= ' ' && c != '"' && c != '\\') continue;
    foundry__put(&b, plain, (size_t)(p - plain));
    plain = p + 1;
    const char *known = c ? strchr(foundry__escaped, c) : NULL;
    if (known) foundry__put(&b, (char[]){'\\', foundry__escapes[known - foundry__escaped]}, 2);
    else foundry__put(&b, (char[]){'\\', 'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]}, 6);
  }
  foundry__put(&b, plain, (size_t)(end - plain));
  return foundry__enclose(&b, "\"\"");
}

foundry_json foundry_string(const char *text) { return foundry_string_n(text, text ? strlen(text) : 0); }

foundry_json foundry_bytes(const void *data, size_t size) {
  const unsigned char *in = data;
  foundry__buffer b = {0};
  for (size_t i = 0; i < size; i += 3) {
    uint32_t bits = 0;
    char group[] = "====";
    for (size_t j = 0; j < 3; j++) bits = bits << 8 | (i + j < size ? in[i + j] : 0);
    for (size_t j = 0; j < 4 && i + j <= size; j++) group[j] = foundry__base64[bits >> (18 - 6 * j) & 63];
    foundry__put(&b, group, 4);
  }
  return foundry__enclose(&b, "\"\"");
}

foundry_json foundry_number(double number) {
  if (!isfinite(number)) return foundry__literal("null");
  for (int digits = 15;; digits++) {
    const char *text = foundry_format("%.*g", digits, number);
    if (digits == 17 || strtod(text, NULL) == number) return foundry__literal(text);
  }
}

foundry_json foundry_integer(int64_t number) { return foundry__literal(foundry_format("%lld", (long long)number)); }

foundry_json foundry_bool(bool truth) { return foundry__literal(truth ? "true" : "false"); }

static void foundry__append_field(foundry__buffer *list, foundry_field field) {
  if (!field.value.text) return;
  foundry__append(list, foundry_string(field.name ? field.name : ""));
  foundry__put(list, ":", 1);
  foundry__put(list, field.value.text, field.value.size);
}

foundry_json foundry_object(const foundry_field *fields, size_t count) {
  foundry__buffer b = {0};
  for (size_t i = 0; i < count; i++) foundry__append_field(&b, fields[i]);
  return foundry__enclose(&b, "{}");
}

foundry_json foundry_array(const foundry_json *items, size_t count) {
  foundry__buffer b = {0};
  for (size_t i = 0; i < count; i++) foundry__append(&b, items[i].text ? items[i] : foundry__literal("null"));
  return foundry__enclose(&b, "[]");
}

// ---- The host

#define FOUNDRY__IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define FOUNDRY__EXTISM(type, name) FOUNDRY__IMPORT("extism:host/env", #name) type foundry__extism_##name

FOUNDRY__EXTISM(void, free)(uint64_t block);
FOUNDRY__EXTISM(uint64_t, length)(uint64_t block);
FOUNDRY__EXTISM(uint64_t, input_offset)(void);
FOUNDRY__EXTISM(void, output_set)(uint64_t address, uint64_t size);
FOUNDRY__EXTISM(uint64_t, config_get)(uint64_t name);
FOUNDRY__EXTISM(void, log_debug)(uint64_t message);
FOUNDRY__EXTISM(void, log_info)(uint64_t message);
FOUNDRY__EXTISM(void, log_warn)(uint64_t message);
FOUNDRY__EXTISM(void, log_error)(uint64_t message);
FOUNDRY__IMPORT("foundry:host/v1", "call") uint64_t foundry__host_call(uint64_t request);
FOUNDRY__IMPORT("foundry:host/v1", "block_from") uint64_t foundry__store(const char *data, size_t size);
FOUNDRY__IMPORT("foundry:host/v1", "block_read") void foundry__read(uint64_t block, char *data, size_t size);

static foundry_json foundry__load(uint64_t block) {
  size_t size = (size_t)foundry__extism_length(block);
  char *data = foundry__alloc(size);
  foundry__read(block, data, size);
  return (foundry_json){data, size};
}

foundry_result foundry_host(const char *op, foundry_json fields) {
  foundry__buffer b = {0};
  for (foundry_field field = {0}; foundry_next(fields, &field);) foundry__append_field(&b, field);
  foundry__append_field(&b, (foundry_field){"op", foundry_string(op)});
  foundry_json request = foundry__enclose(&b, "{}");
  uint64_t block = foundry__host_call(foundry__store(request.text, request.size));
  foundry_json reply = foundry__load(block);
  foundry__extism_free(block);
  if (!(reply = foundry_parse(reply.text, reply.size)).text)
    return (foundry_result){.code = "limit", .error = "the host's answer is nested over 256 deep"};
  foundry_json error = foundry_get(reply, "error");
  if (!error.text) return (foundry_result){.output = foundry_get(reply, "output")};
  return (foundry_result){.code = foundry_as_string(foundry_get(error, "code")),
                          .error = foundry_as_string(foundry_get(error, "message"))};
}

const char *foundry_config(const char *name) {
  uint64_t key = foundry__store(name, strlen(name)), block = foundry__extism_config_get(key);
  const char *value = foundry__load(block).text;
  foundry__extism_free(key);
  foundry__extism_free(block);
  return value;
}

void foundry_log(foundry_level level, const char *message) {
  uint64_t block = foundry__store(message, strlen(message));
  if (level == FOUNDRY_DEBUG) foundry__extism_log_debug(block);
  else if (level == FOUNDRY_INFO) foundry__extism_log_info(block);
  else if (level == FOUNDRY_WARN) foundry__extism_log_warn(block);
  else foundry__extism_log_error(block);
}

// ---- The manifest

static struct {
  foundry__buffer top, agents, tools, providers, subscribers, settings, net, files, secrets, payloads, browser, sandbox;
} foundry__manifest;

typedef struct foundry__route {
  struct foundry__route *next;
  const char *kind;
  foundry_handler *handler;
  bool pinned;
  char name[];
} foundry__route;

static foundry__route *foundry__routes;

static void foundry__add_route(const char *kind, const char *name, foundry_handler *handler, bool pinned) {
  if (!name) foundry__panic("every tool, context provider and subscriber needs a name");
  if (!handler) foundry__panic(foundry_format("\"%s\" has no function", name));
  foundry__route *route = foundry__resize(NULL, sizeof *route + strlen(name) + 1);
  *route = (foundry__route){foundry__routes, kind, handler, pinned};
  memcpy(route->name, name, strlen(name) + 1);
  foundry__routes = route;
}

static foundry_json foundry__names(const char *const *names) {
  foundry__buffer b = {0};
  while (names && *names) foundry__append(&b, foundry_string(*names++));
  return b.size ? foundry__enclose(&b, "[]") : (foundry_json){0};
}

static foundry_json foundry__json_of(const char *owner, const char *what, const char *text) {
  foundry_json json = foundry_parse(text, text ? strlen(text) : 0);
  if (text && !foundry__starts(json, "{")) foundry__panic(foundry_format("the %s of \"%s\" is not a JSON object", what, owner));
  return json;
}

#define FOUNDRY__ADD(list, ...) foundry__append(&foundry__manifest.list, FOUNDRY_OBJECT(__VA_ARGS__))
#define FOUNDRY__NAMED(part) {"name", foundry_string(part.name)}, {"description", foundry_string(part.description)}

void foundry_describe(const char *name, const char *version, const char *description) {
  foundry__append_field(&foundry__manifest.top, (foundry_field){"name", foundry_string(name)});
  foundry__append_field(&foundry__manifest.top, (foundry_field){"version", foundry_string(version)});
  foundry__append_field(&foundry__manifest.top, (foundry_field){"description", foundry_string(description)});
}

void foundry_add_agent(foundry_agent a) {
  FOUNDRY__ADD(agents, FOUNDRY__NAMED(a), {"prompt", foundry_string(a.prompt)}, {"model", foundry_string(a.model)},
               {"maxTurns", foundry_integer(a.max_turns)}, {"tools", foundry__names(a.tools)},
               {"contextProviders", foundry__names(a.context_providers)}, {"subscribers", foundry__names(a.subscribers)},
               {"subagents", foundry__names(a.subagents)}, {"outputSchema", foundry__json_of(a.name, "schema", a.output_schema)},
               {"compactionPrompt", foundry_string(a.compaction_prompt)}, {"guidance", foundry__json_of(a.name, "guidance", a.guidance)});
}

void foundry_add_tool(foundry_tool t) {
  foundry__add_route("tool", t.name, t.run, t.pinned);
  FOUNDRY__ADD(tools, FOUNDRY__NAMED(t), {"inputSchema", foundry__json_of(t.name, "schema", t.input_schema)},
               {"readOnly", foundry_bool(t.read_only)}, {"idempotent", foundry_bool(t.idempotent)},
               {"needsApproval", foundry_bool(t.needs_approval)}, {"alwaysAsk", foundry_bool(t.always_ask)});
}

void foundry_add_provider(foundry_provider p) {
  foundry__add_route("context", p.name, p.provide, false);
  FOUNDRY__ADD(providers, FOUNDRY__NAMED(p), {"required", foundry_bool(p.required)});
}

void foundry_add_subscriber(foundry_subscriber s) {
  foundry__add_route("event", s.name, s.handle, false);
  FOUNDRY__ADD(subscribers, FOUNDRY__NAMED(s), {"events", foundry__names(s.events)});
}

void foundry_add_setting(foundry_setting s) {
  FOUNDRY__ADD(settings, FOUNDRY__NAMED(s), {"default", foundry_string(s.default_value)}, {"required", foundry_bool(s.required)});
}

void foundry_ask_net(const char *rule, const char *reason) {
  FOUNDRY__ADD(net, {"rule", foundry_string(rule)}, {"reason", foundry_string(reason)});
}

void foundry_ask_folder(const char *path, bool write, const char *reason) {
  FOUNDRY__ADD(files, {"path", foundry_string(path)}, {"write", foundry_bool(write)}, {"reason", foundry_string(reason)});
}

void foundry_ask_secret(foundry_secret s) {
  FOUNDRY__ADD(secrets, {"name", foundry_string(s.name)}, {"hosts", foundry__names(s.hosts)}, {"raw", foundry_bool(s.raw)},
               {"reason", foundry_string(s.reason)});
}

void foundry_ask_payloads(const char *reason) {
  foundry__manifest.payloads.size = 0;
  FOUNDRY__ADD(payloads, {"reason", foundry_string(reason)});
}

void foundry_ask_browser(bool evaluate, const char *reason) {
  foundry__manifest.browser.size = 0;
  FOUNDRY__ADD(browser, {"evaluate", foundry_bool(evaluate)}, {"reason", foundry_string(reason)});
}

void foundry_ask_sandbox(const char *reason) {
  foundry__manifest.sandbox.size = 0;
  FOUNDRY__ADD(sandbox, {"reason", foundry_string(reason)});
}

// ---- The exports

typedef struct {
  foundry_call call; // first, so that a handler's pointer leads back here
  foundry__buffer content;
  foundry_json error;
} foundry__answer;

void foundry_reply(foundry_call *call, foundry_json value) {
  const char *type = foundry__starts(value, "\"") ? "text" : "json";
  foundry__append(&((foundry__answer *)call)->content,
                  FOUNDRY_OBJECT({"type", foundry_string(type)}, {type, value.text ? value : foundry__literal("null")}));
}

void foundry_reply_image(foundry_call *call, const char *mime_type, const void *data, size_t size) {
  foundry__append(&((foundry__answer *)call)->content,
                  FOUNDRY_OBJECT({"type", foundry_string("image")}, {"mimeType", foundry_string(mime_type)},
                                 {"data", foundry_bytes(data, size)}));
}

void foundry_fail(foundry_call *call, const char *message) {
  ((foundry__answer *)call)->error = FOUNDRY_OBJECT({"message", foundry_string(message)});
}

foundry_json foundry_context(const foundry_call *call, const char *key) {
  foundry_json value = foundry_get(foundry_get(call->run, "context"), key);
  return value.text ? value : foundry_get(foundry_get(call->run, "instanceContext"), key);
}

static int32_t foundry__finish(foundry_json output) {
  foundry__extism_output_set(foundry__store(output.text, output.size), output.size);
  foundry__release();
  fflush(stdout);
  return 0;
}

// It has the default priority, so it runs after the C library's own constructors.
__attribute__((constructor)) static void foundry__start(void) {
  foundry_init();
  foundry__release();
}

// The host asks for the manifest once, in an instance of its own, so this uses the lists up.
__attribute__((export_name("foundry_manifest"))) int32_t foundry__export_manifest(void) {
#define FOUNDRY__TAKE(name, list) {name, foundry__enclose(&foundry__manifest.list, "[]")}
#define FOUNDRY__ONE(key) {#key, {foundry__manifest.key.data, foundry__manifest.key.size}}
  foundry_field fields[] = {
      {"abi", foundry_integer(1)},
      FOUNDRY__TAKE("agents", agents),
      FOUNDRY__TAKE("tools", tools),
      FOUNDRY__TAKE("contextProviders", providers),
      FOUNDRY__TAKE("subscribers", subscribers),
      FOUNDRY__TAKE("settings", settings),
      {"permissions", FOUNDRY_OBJECT(FOUNDRY__TAKE("net", net), FOUNDRY__TAKE("files", files), FOUNDRY__TAKE("secrets", secrets),
                                     FOUNDRY__ONE(payloads), FOUNDRY__ONE(browser), FOUNDRY__ONE(sandbox))},
  };
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) foundry__append_field(&foundry__manifest.top, fields[i]);
  return foundry__finish(foundry__enclose(&foundry__manifest.top, "{}"));
}

__attribute__((export_name("foundry_call"))) int32_t foundry__export_call(void) {
  foundry_json request = foundry__load(foundry__extism_input_offset());
  request = foundry_parse(request.text, request.size);
  const char *kind = "", *name = "";
  foundry__answer answer = {0};
  for (foundry_field field = {0}; foundry_next(request, &field);) {
    if (!strcmp(field.name, "kind")) kind = foundry_as_string(field.value);
    if (!strcmp(field.name, "name")) name = foundry_as_string(field.value);
    if (!strcmp(field.name, "input")) answer.call.input = field.value;
    if (!strcmp(field.name, "run")) answer.call.run = field.value;
  }
  const foundry__route *route = foundry__routes;
  while (route && (strcmp(route->kind, kind) || strcmp(route->name, name))) route = route->next;

  if (!request.text) foundry_fail(&answer.call, "the call is malformed, or nested over 256 deep");
  else if (!route) foundry_fail(&answer.call, foundry_format("the plugin has nothing of kind \"%s\" named \"%s\"", kind, name));
  else route->handler(&answer.call);

  foundry_json content = foundry__enclose(&answer.content, "[]");
  if (answer.error.text) return foundry__finish(FOUNDRY_OBJECT({"error", answer.error}));
  if (!strcmp(kind, "event")) return foundry__finish(foundry__literal("{}"));
  return foundry__finish(FOUNDRY_OBJECT({"output", FOUNDRY_OBJECT({"content", content}, {"pin", foundry_bool(route->pinned)})}));
}

#endif // FOUNDRY_IMPLEMENTATION
