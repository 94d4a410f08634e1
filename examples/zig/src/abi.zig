//! The boundary between a plugin and its host, as docs/abi.md describes it.

const std = @import("std");
const Allocator = std.mem.Allocator;

const kernel = struct {
    extern "extism:host/env" fn alloc(size: u64) u64;
    extern "extism:host/env" fn free(block: u64) void;
    extern "extism:host/env" fn length(block: u64) u64;
    extern "extism:host/env" fn load_u8(address: u64) u32;
    extern "extism:host/env" fn store_u8(address: u64, value: u32) void;
    extern "extism:host/env" fn input_offset() u64;
    extern "extism:host/env" fn output_set(address: u64, size: u64) void;
};

extern "foundry:host/v1" fn call(request: u64) u64;

fn read(arena: Allocator, block: u64) ![]u8 {
    const bytes = try arena.alloc(u8, @intCast(kernel.length(block)));
    for (bytes, 0..) |*byte, i| byte.* = @truncate(kernel.load_u8(block + i));
    return bytes;
}

fn write(bytes: []const u8) u64 {
    const block = kernel.alloc(bytes.len);
    for (bytes, 0..) |byte, i| kernel.store_u8(block + i, byte);
    return block;
}

fn decode(comptime T: type, arena: Allocator, block: u64) !T {
    return std.json.parseFromSliceLeaky(T, arena, try read(arena, block), .{ .ignore_unknown_fields = true });
}

/// Decodes the input of the export that is running.
pub fn input(comptime T: type, arena: Allocator) !T {
    return decode(T, arena, kernel.input_offset());
}

/// Sets the output of the export that is running.
pub fn output(json: []const u8) void {
    kernel.output_set(write(json), json.len);
}

/// Performs a host operation, whose output is a T.
pub fn host(comptime T: type, arena: Allocator, request: anytype) !Reply(T) {
    const reply = call(write(try std.json.Stringify.valueAlloc(arena, request, .{})));
    defer kernel.free(reply);
    return decode(Reply(T), arena, reply);
}

pub fn Reply(comptime T: type) type {
    return struct {
        output: ?T = null,
        @"error": ?struct { code: []const u8, message: []const u8 } = null,
    };
}
