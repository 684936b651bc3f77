import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const VERSION = 1;
/** How long Pi gets to find a key that it does not know of in advance. */
const KEY_PATIENCE_MS = 5000;

/**
 * Loaded by a subagent's Pi only. It submits the task and records what came of it; reconcile judges that.
 *
 * @param {any} pi
 */
export default function (pi) {
  const folder = process.env.RECONCILE_SUBAGENT_DIR ?? "";
  const { task, instructions } = JSON.parse(readFileSync(join(folder, "task.json"), "utf8"));
  let submitted = false;
  let started = false;
  /**
   * Never from the session's branch, which holds the parent's replies too.
   * @type {unknown}
   */
  let reply;

  /**
   * @param {string} name
   * @param {object} value
   */
  function store(name, value) {
    const path = join(folder, name);
    writeFileSync(`${path}.tmp`, JSON.stringify({ version: VERSION, ...value }, wellFormed), { mode: 0o600 });
    renameSync(`${path}.tmp`, path);
  }

  // As an argument or an @file, a task could be taken for an option, a command, a template or an image.
  pi.registerCommand("reconcile-task", {
    description: "Submit this subagent's task",
    handler: (/** @type {string} */ _, /** @type {any} */ ctx) => {
      const { model } = ctx;
      if (!model || !ctx.modelRegistry.hasConfiguredAuth(model)) {
        setTimeout(() => started || store("result.json", { keyless: model?.provider ?? "" }), KEY_PATIENCE_MS);
      }
      submitted = true;
      pi.sendUserMessage(task, { deliverAs: "followUp" });
    },
  });

  function start() {
    if (!started) store("started.json", {});
    started = true;
  }

  pi.on("session_before_compact", start);
  // --append-system-prompt would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", (/** @type {any} */ { systemPromptOptions: options }) => {
    options.appendSystemPrompt = [options.appendSystemPrompt, instructions].filter(Boolean).join("\n\n");
    start();
  });

  pi.on("message_end", (/** @type {any} */ { message }) => {
    if (message.role === "assistant") reply = message;
  });

  pi.on("agent_settled", (/** @type {any} */ event, /** @type {any} */ ctx) => {
    if (!submitted) return;
    store("result.json", { reply, aborted: event.aborted, sessionFile: ctx.sessionManager.getSessionFile() });
    ctx.shutdown();
  });
}

/**
 * Half a surrogate pair has no spelling in UTF-8.
 *
 * @param {string} _
 * @param {any} value
 */
function wellFormed(_, value) {
  return value?.toWellFormed?.() ?? value;
}
