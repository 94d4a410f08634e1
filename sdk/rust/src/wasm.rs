//! The module's side of the boundary: Extism's kit for blocks, which Foundry copies whole, and WASI for the rest.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use extism_pdk::{LogLevel, Memory};

use crate::call::Backend;
use crate::{Level, Plugin};

#[link(wasm_import_module = "foundry:host/v1")]
unsafe extern "C" {
    #[link_name = "call"]
    safe fn host_call(request: u64) -> u64;
    fn block_from(data: *const u8, size: usize) -> u64;
    fn block_read(block: u64, data: *mut u8, size: usize);
}

#[link(wasm_import_module = "extism:host/env")]
unsafe extern "C" {
    safe fn input_offset() -> u64;
}

/// The body of the export `foundry_manifest`.
pub fn export_manifest(build: fn() -> Plugin) -> i32 {
    export(build, |plugin| plugin.manifest().to_string().into_bytes())
}

/// The body of the export `foundry_call`.
pub fn export_call(build: fn() -> Plugin) -> i32 {
    export(build, |plugin| plugin.serve(&Foundry, &read(&input_offset().into())))
}

fn export(build: fn() -> Plugin, answer: impl FnOnce(&Plugin) -> Vec<u8>) -> i32 {
    thread_local!(static PLUGIN: OnceCell<Plugin> = const { OnceCell::new() });
    let start = || {
        std::panic::set_hook(Box::new(report_panic));
        build()
    };
    block(PLUGIN.with(|plugin| answer(plugin.get_or_init(start)))).set_output();
    0
}

/// On `wasm32-unknown-unknown` a panic prints nothing. The host reports what follows "panic: "
/// as the reason for the crash.
fn report_panic(info: &std::panic::PanicHookInfo) {
    let payload = info.payload();
    let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    let place = info.location().map(|place| format!("\n{place}\n")).unwrap_or_default();
    let report = format!("panic: {}\n{place}", message.unwrap_or("it gave no message"));
    // SAFETY: the buffer outlives the call.
    let _ = unsafe { wasi::fd_write(2, &[wasi::Ciovec { buf: report.as_ptr(), buf_len: report.len() }]) };
}

fn block(bytes: impl AsRef<[u8]>) -> Memory {
    let bytes = bytes.as_ref();
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { block_from(bytes.as_ptr(), bytes.len()) }.into()
}

fn read(block: &Memory) -> Vec<u8> {
    let mut bytes = vec![0; block.len()];
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { block_read(block.offset(), bytes.as_mut_ptr(), bytes.len()) };
    bytes
}

fn take(block: Memory) -> Vec<u8> {
    let bytes = read(&block);
    block.free();
    bytes
}

struct Foundry;

impl Backend for Foundry {
    fn call(&self, request: &[u8]) -> Vec<u8> {
        take(host_call(block(request).offset()).into())
    }

    // The kit's own config::get frees neither block.
    fn config(&self, name: &str) -> Option<String> {
        let name = block(name);
        // SAFETY: it takes and returns only addresses in the host's memory.
        let value = Memory::find(unsafe { extism_pdk::extism::config_get(name.offset()) });
        name.free();
        Some(String::from_utf8_lossy(&take(value?)).into_owned())
    }

    fn log(&self, level: Level, message: &str) {
        block(message).log(match level {
            Level::Debug => LogLevel::Debug,
            Level::Info => LogLevel::Info,
            Level::Warn => LogLevel::Warn,
            Level::Error => LogLevel::Error,
        });
    }

    fn now(&self) -> SystemTime {
        // SAFETY: it is given no memory of ours.
        let nanos = unsafe { wasi::clock_time_get(wasi::CLOCKID_REALTIME, 0) }.expect("the host has a clock");
        SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)
    }

    fn sleep(&self, duration: Duration) {
        let timeout = duration.as_nanos().min(i64::MAX as u128 - 1) as u64;
        let clock = wasi::SubscriptionClock { id: wasi::CLOCKID_MONOTONIC, timeout, precision: 0, flags: 0 };
        let u = wasi::SubscriptionU { tag: wasi::EVENTTYPE_CLOCK.raw(), u: wasi::SubscriptionUU { clock } };
        let mut event = std::mem::MaybeUninit::uninit();
        // SAFETY: there is room for the one event of the one subscription.
        unsafe { wasi::poll_oneoff(&wasi::Subscription { userdata: 0, u }, event.as_mut_ptr(), 1) }.expect("the host can sleep");
    }

    fn random(&self, bytes: &mut [u8]) {
        // SAFETY: the pointer and the length are those of one slice.
        unsafe { wasi::random_get(bytes.as_mut_ptr(), bytes.len()) }.expect("the host has randomness");
    }
}
