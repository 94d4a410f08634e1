// What the module imports from the host. docs/abi.md describes each function.

@external("extism:host/env", "free") export declare function free(block: u64): void;
@external("extism:host/env", "length") export declare function length(block: u64): u64;
@external("extism:host/env", "input_offset") export declare function inputOffset(): u64;
@external("extism:host/env", "output_set") export declare function outputSet(address: u64, size: u64): void;
@external("extism:host/env", "config_get") export declare function configGet(name: u64): u64;
@external("extism:host/env", "log_debug") export declare function logDebug(message: u64): void;
@external("extism:host/env", "log_info") export declare function logInfo(message: u64): void;
@external("extism:host/env", "log_warn") export declare function logWarn(message: u64): void;
@external("extism:host/env", "log_error") export declare function logError(message: u64): void;
@external("foundry:host/v1", "call") export declare function call(request: u64): u64;
@external("foundry:host/v1", "block_from") export declare function blockFrom(data: usize, size: usize): u64;
@external("foundry:host/v1", "block_read") export declare function blockRead(block: u64, data: usize, size: usize): void;

@external("wasi_snapshot_preview1", "clock_time_get") export declare function clockTimeGet(clock: u32, precision: u64, time: usize): u16;
@external("wasi_snapshot_preview1", "random_get") export declare function randomGet(buffer: usize, size: usize): u16;
@external("wasi_snapshot_preview1", "fd_write") export declare function fdWrite(fd: u32, iovecs: usize, count: usize, written: usize): u16;
