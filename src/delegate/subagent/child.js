import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const VERSION = 1;
/** How long Pi gets to find a key that it does not know of in advance. */
const KEY_PATIENCE_MS = 5000;
/** The type of the session entry that says whether a role chose the tools from there on. */
const TOOLS_ENTRY = "reconcile-tools";
/** Pi's, unless its setting `defaultTools` changes them. */
const DEFAULT_TOOLS = ["read", "bash", "edit", "write"];

/**
 * Loaded by a subagent's Pi only. It submits the task and records what came of it; reconcile judges that.
 *
 * @param {any} pi
 */
export default function (pi) {
  const folder = process.env.RECONCILE_SUBAGENT_DIR ?? "";
  const { task, instructions, listsTools } = JSON.parse(readFileSync(join(folder, "task.json"), "utf8"));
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

  // A fork resumes with the tools of its source, which may be those of the role one step earlier.
  pi.on("session_start", (/** @type {any} */ _, /** @type {any} */ ctx) => {
    const { byRole, callers } = toolHistory(ctx.sessionManager.getBranch());
    if (byRole && !listsTools) {
      pi.setActiveTools([...(callers ?? defaultTools(pi.getSettings())), ...activeExtensionTools(pi)]);
    }
  });

  // As an argument or an @file, a task could be taken for an option, a command, a template or an image.
  pi.registerCommand("reconcile-task", {
    description: "Submit this subagent's task",
    handler: (/** @type {string} */ _, /** @type {any} */ ctx) => {
      const { model } = ctx;
      if (!model || !ctx.modelRegistry.hasConfiguredAuth(model)) {
        setTimeout(() => started || store("result.json", { keyless: model?.provider ?? "" }), KEY_PATIENCE_MS);
      }
      submitted = true;
      pi.appendEntry(TOOLS_ENTRY, { byRole: listsTools });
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
 * Whether a role chose the branch's latest tools, and the last tools that no role chose, if it had any.
 *
 * @param {any[]} branch
 * @returns {{ byRole: boolean, callers?: string[] }}
 */
function toolHistory(branch) {
  const tools = new Set();
  let byRole = false;
  let callers;
  for (const { customType, data, message } of branch) {
    if (customType === TOOLS_ENTRY) byRole = data.byRole;
    if (message?.role !== "system") continue;
    for (const { name } of message.toolsRemoved ?? []) tools.delete(name);
    for (const { name } of message.toolsAdded ?? []) tools.add(name);
    if (!byRole) callers = [...tools];
  }
  return { byRole, callers };
}

/**
 * Plain names replace Pi's defaults; `+name` and `-name` change them.
 *
 * @param {{ defaultTools?: string[] }} settings
 */
function defaultTools({ defaultTools: entries }) {
  if (!Array.isArray(entries)) return DEFAULT_TOOLS;
  const plain = entries.filter((entry) => !/^[+-]/.test(entry));
  const tools = new Set(plain.length > 0 || entries.length === 0 ? plain : DEFAULT_TOOLS);
  for (const entry of entries) {
    if (/^\+/.test(entry)) tools.add(entry.slice(1));
    if (/^-/.test(entry)) tools.delete(entry.slice(1));
  }
  return [...tools];
}

/**
 * @param {any} pi
 * @returns {string[]}
 */
function activeExtensionTools(pi) {
  const active = pi.getActiveTools();
  /** @type {{ name: string, sourceInfo: { path: string } }[]} */
  const all = pi.getAllTools();
  const added = all.filter(({ name, sourceInfo }) => sourceInfo.path !== `builtin:${name}`);
  return added.map(({ name }) => name).filter((name) => active.includes(name));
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
