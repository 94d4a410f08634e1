//! An agent that keeps counts for a conversation, with no SDK.

const std = @import("std");
const abi = @import("abi.zig");
const Allocator = std.mem.Allocator;

const manifest =
    \\{
    \\  "abi": 1,
    \\  "name": "tally",
    \\  "description": "Keeps counts.",
    \\  "agents": [{"name": "tally", "prompt": "Keep count of things for the user.", "tools": ["count"]}],
    \\  "tools": [{
    \\    "name": "count",
    \\    "description": "Add to the count of a thing, and return its total.",
    \\    "inputSchema": {
    \\      "type": "object",
    \\      "properties": {
    \\        "thing": {"type": "string", "minLength": 1, "description": "what is counted"},
    \\        "by": {"type": "integer", "description": "how many to add; 1 if absent"}
    \\      },
    \\      "required": ["thing"]
    \\    }
    \\  }]
    \\}
;

export fn foundry_manifest() i32 {
    abi.output(manifest);
    return 0;
}

export fn foundry_call() i32 {
    var memory = std.heap.ArenaAllocator.init(std.heap.wasm_allocator);
    defer memory.deinit();
    const arena = memory.allocator();
    abi.output(dispatch(arena) catch |err| failure(arena, @errorName(err)) catch return 1);
    return 0;
}

fn dispatch(arena: Allocator) ![]const u8 {
    const call = try abi.input(struct { kind: []const u8, name: []const u8, input: std.json.Value }, arena);
    if (!std.mem.eql(u8, call.kind, "tool") or !std.mem.eql(u8, call.name, "count")) {
        return failure(arena, try std.fmt.allocPrint(arena, "there is no {s} named {s}", .{ call.kind, call.name }));
    }
    return count(arena, try std.json.parseFromValueLeaky(Count, arena, call.input, .{ .ignore_unknown_fields = true }));
}

const Count = struct { thing: []const u8, by: i64 = 1 };
const Entry = struct { value: i64 = 0, version: u64 };

fn count(arena: Allocator, in: Count) ![]const u8 {
    const old = try abi.host(Entry, arena, .{ .op = "state.get", .scope = "conversation", .key = in.thing });
    if (old.@"error") |err| return failure(arena, err.message);

    const total = try std.math.add(i64, old.output.?.value, in.by);
    const new = try abi.host(Entry, arena, .{
        .op = "state.set",
        .scope = "conversation",
        .key = in.thing,
        .value = total,
        .ifVersion = old.output.?.version,
    });
    if (new.@"error") |err| return failure(arena, err.message);

    const text = try std.fmt.allocPrint(arena, "{s}: {d}", .{ in.thing, total });
    return std.json.Stringify.valueAlloc(arena, .{ .output = .{ .content = .{.{ .type = "text", .text = text }} } }, .{});
}

fn failure(arena: Allocator, message: []const u8) ![]const u8 {
    return std.json.Stringify.valueAlloc(arena, .{ .@"error" = .{ .message = message } }, .{});
}
