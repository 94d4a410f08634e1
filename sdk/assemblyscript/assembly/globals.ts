// AssemblyScript's library expects a JavaScript host for these, so asconfig.json
// puts the ones here in their place.

// @ts-ignore: a module of the compiler's library
import { Date as StandardDate } from "date";
import { toBlock } from "./host";
import { clockTimeGet, fdWrite, logDebug, logError, logInfo, logWarn, randomGet } from "./imports";

const scratch = memory.data(16, 8);

/** The host reports what follows "panic: " as the reason for the crash, and the rest as its stack. */
@global function foundry_abort(message: string | null = null, file: string | null = null, line: u32 = 0, column: u32 = 0): void {
  const place = file === null ? "" : `\n${file}:${line}:${column}\n`;
  const report = String.UTF8.encode(`panic: ${message === null ? "an assertion failed" : message}\n${place}`);
  store<usize>(scratch, changetype<usize>(report));
  store<usize>(scratch, report.byteLength, 4);
  fdWrite(2, scratch, 1, scratch + 8);
  unreachable();
}

@global function foundry_trace(message: string, n: i32 = 0, a0: f64 = 0, a1: f64 = 0, a2: f64 = 0, a3: f64 = 0, a4: f64 = 0): void {
  logDebug(toBlock(n > 0 ? `${message} ${[a0, a1, a2, a3, a4].slice(0, n).join(", ")}` : message));
}

@global function foundry_seed(): f64 {
  randomGet(scratch, 8);
  return load<f64>(scratch);
}

@global namespace foundry_console {
  export function debug(message: string = ""): void { logDebug(toBlock(message)); }
  export function log(message: string = ""): void { logInfo(toBlock(message)); }
  export function info(message: string = ""): void { logInfo(toBlock(message)); }
  export function warn(message: string = ""): void { logWarn(toBlock(message)); }
  export function error(message: string = ""): void { logError(toBlock(message)); }
}

@global namespace foundry_crypto {
  export function getRandomValues(array: Uint8Array): void { randomGet(array.dataStart, array.length); }
}

@global class foundry_Date extends StandardDate {
  static now(): i64 {
    clockTimeGet(0, 0, scratch);
    return load<i64>(scratch) / 1_000_000;
  }

  static UTC(year: i32, month: i32 = 0, day: i32 = 1, hour: i32 = 0, minute: i32 = 0, second: i32 = 0, millisecond: i32 = 0): i64 {
    return StandardDate.UTC(year, month, day, hour, minute, second, millisecond);
  }

  static parse(text: string): foundry_Date { return foundry_Date.fromString(text); }

  static fromString(text: string): foundry_Date { return new foundry_Date(StandardDate.fromString(text).getTime()); }
}
