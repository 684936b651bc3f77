#!/usr/bin/env node
// The command on PATH: runs the binary, and ends as that did.

import { spawn } from "node:child_process";
import { findBinary } from "./binary.js";

/** @type {NodeJS.Signals[]} */
const SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM"];

const binary = findBinary();
if (!binary) process.exit(2);

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
  console.error(`reconcile: cannot start ${binary} (${error.message}); install the package again`);
  process.exit(2);
});
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 2;
  if (!signal) return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
