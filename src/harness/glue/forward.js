import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const COMMAND = "reconcile";

/** Holds the binary of the npm package, once the harness has loaded that as a plugin. */
const PACKAGE = Symbol.for("reconcile.package");
let isPackage = false;

/**
 * For the npm package: it forwards the events from now on, and an installed hook beside it rests.
 *
 * @param {string} binary
 */
export function takeOver(binary) {
  isPackage = true;
  Reflect.set(globalThis, PACKAGE, binary);
}

/** @returns {string | undefined} */
function packaged() {
  const binary = Reflect.get(globalThis, PACKAGE);
  return binary && existsSync(binary) ? binary : undefined;
}

export function program() {
  if (COMMAND.startsWith("~/")) return join(homedir(), COMMAND.slice(2));
  if (COMMAND !== "reconcile") return COMMAND;
  const linked = join(homedir(), ".local/state/reconcile/bin", process.platform === "win32" ? "reconcile.exe" : "reconcile");
  return packaged() ?? (existsSync(linked) ? linked : COMMAND);
}

/**
 * Starts reconcile with one JSON value as its input, and hands each line of JSON that it prints to
 * `onReply`. `ended` never rejects: it gives why reconcile failed, or undefined.
 *
 * @param {string[]} args
 * @param {unknown} input
 * @param {(reply: any) => void} onReply
 */
export function start(args, input, onReply) {
  const child = spawn(program(), args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
  /** @type {Promise<string | undefined>} */
  const ended = new Promise((resolve) => {
    child.on("error", (error) => resolve(`${COMMAND} could not be started (${error.message}); install it, or delete its script from this harness's extensions`));
    child.on("close", (code, signal) => resolve(code === 0 ? undefined : `${COMMAND} failed (${signal ?? `exit ${code}`})`));
  });
  child.stdin.on("error", () => {}).end(JSON.stringify(input));
  createInterface({ input: child.stdout }).on("line", (line) => {
    try {
      onReply(JSON.parse(line));
    } catch {
      // Not a reply, or the session is over.
    }
  });
  return { child, ended };
}

/**
 * Forwards an event, and waits until reconcile ends or says that it is `ready`, but no longer than
 * the limit. Later replies still arrive, without keeping the harness from exiting. Never rejects.
 *
 * @param {string[]} event
 * @param {object} input
 * @param {number} seconds
 * @param {(reply: any) => void} onReply
 * @returns {Promise<string | undefined>} why reconcile failed
 */
export function forward(event, input, seconds, onReply) {
  // An installed hook rests beside the package, and the package once it has been removed.
  if (isPackage !== (packaged() !== undefined)) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    const message = { ...input, package: isPackage };
    const { child, ended } = start(["hook", ...event], message, (reply) => (reply.ready ? finish() : onReply(reply)));
    const timer = setTimeout(finish, seconds * 1000, `${COMMAND} did not answer within ${seconds} s`);
    /** @param {string} [failure] */
    function finish(failure) {
      clearTimeout(timer);
      for (const handle of /** @type {any[]} */ ([child, child.stdin, child.stdout])) handle?.unref?.();
      resolve(failure);
    }
    ended.then(finish);
  }).catch((error) => `${COMMAND} could not be started (${error.message})`);
}
