// What the module imports from the host. docs/abi.md describes each function.

@external("extism:host/env", "alloc") export declare function alloc(size: u64): u64;
@external("extism:host/env", "free") export declare function free(block: u64): void;
@external("extism:host/env", "length") export declare function length(block: u64): u64;
@external("extism:host/env", "load_u8") export declare function loadU8(address: u64): u8;
@external("extism:host/env", "load_u64") export declare function loadU64(address: u64): u64;
@external("extism:host/env", "store_u8") export declare function storeU8(address: u64, value: u8): void;
@external("extism:host/env", "store_u64") export declare function storeU64(address: u64, value: u64): void;
@external("extism:host/env", "input_offset") export declare function inputOffset(): u64;
@external("extism:host/env", "output_set") export declare function outputSet(address: u64, size: u64): void;
@external("extism:host/env", "config_get") export declare function configGet(name: u64): u64;
@external("extism:host/env", "log_debug") export declare function logDebug(message: u64): void;
@external("extism:host/env", "log_info") export declare function logInfo(message: u64): void;
@external("extism:host/env", "log_warn") export declare function logWarn(message: u64): void;
@external("extism:host/env", "log_error") export declare function logError(message: u64): void;
@external("foundry:host/v1", "call") export declare function call(request: u64): u64;

@external("wasi_snapshot_preview1", "clock_time_get") export declare function clockTimeGet(clock: u32, precision: u64, time: usize): u16;
@external("wasi_snapshot_preview1", "random_get") export declare function randomGet(buffer: usize, size: usize): u16;
@external("wasi_snapshot_preview1", "fd_write") export declare function fdWrite(fd: u32, iovecs: usize, count: usize, written: usize): u16;
