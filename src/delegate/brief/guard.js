import { start } from "../../harness/glue/forward.js";

// The brief travels with every call, so nothing that the child can write has a say in the answer.
const TERMS = {};
const SECONDS = 60;

/** @param {any} ctx */
function said(ctx) {
  const messages = ctx.sessionManager.getBranch().map((/** @type {any} */ entry) => entry.message);
  const replies = messages.filter((/** @type {any} */ message) => message?.role === "assistant");
  return replies.flatMap((/** @type {any} */ reply) => reply.content.map((/** @type {any} */ block) => block.text ?? ""));
}

/**
 * Asks reconcile about each tool call. Only its yes lets one through: Pi also blocks when this throws.
 *
 * @param {any} pi
 */
export default function (pi) {
  pi.on("tool_call", async (/** @type {any} */ event, /** @type {any} */ ctx) => {
    const call = { terms: TERMS, tool: event.toolName, input: event.input, cwd: ctx.cwd, said: said(ctx) };
    /** @type {{ allow?: boolean, reason?: string }} */
    let answer = {};
    const { child, ended } = start(["brief", "guard"], call, (reply) => {
      answer = reply;
    });
    const timer = setTimeout(() => child.kill("SIGKILL"), SECONDS * 1000);
    const failure = await ended;
    clearTimeout(timer);
    if (answer.allow === true && !failure) return undefined;
    return { block: true, reason: `BLOCKED: ${answer.reason ?? failure ?? "the guard gave no answer"}` };
  });
}
