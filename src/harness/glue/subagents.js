import { program, start } from "./forward.js";
import { spawnSync } from "node:child_process";

/** @type {Record<string, string>} */
const ROLES = {};
const TOOL = "subagent";
const FLAG = "--attach-subagent";

/** @typedef {{ kind: string, text: string }} Reply */

/** Pi knows its flags only after loading. This one is not registered, so it cannot clash with another's. */
function attachIfAsked() {
  const end = process.argv.indexOf("--");
  const argv = end < 0 ? process.argv : process.argv.slice(0, end);
  const at = argv.findIndex((word) => word === FLAG || word.startsWith(`${FLAG}=`));
  if (at < 0) return;
  const id = argv[at] === FLAG ? (argv[at + 1] ?? "") : argv[at].slice(FLAG.length + 1);
  const { status, error } = spawnSync(program(), ["subagent", "attach", "--", id], { stdio: "inherit" });
  if (error) console.error(`${program()} could not be started (${error.message})`);
  process.exit(status ?? 2);
}

/** @param {any} pi */
export default function (pi) {
  attachIfAsked();
  if (!["", "0"].includes(process.env.RECONCILE_CHILD ?? "")) return;
  const session = new AbortController();
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  let widgets = 0;
  let running = 0;

  /**
   * @param {object} request
   * @param {any} ctx
   * @param {AbortSignal} signal
   * @param {(text: string) => void} onPreview
   * @returns {Promise<Reply>}
   */
  async function call(request, ctx, signal, onPreview) {
    const cancelled = { kind: "failure", text: "The subagent was cancelled." };
    if (signal.aborted) return cancelled;
    // A fork continues from the file's last entry, which after /tree is not on the current branch.
    if (ctx.sessionManager.getLeafId() !== (ctx.sessionManager.getEntries().at(-1)?.id ?? null)) {
      pi.appendEntry("reconcile-subagent", {});
    }
    const spell = (/** @type {any} */ model) => [model.provider, model.id];
    const input = {
      ...request,
      cwd: ctx.cwd,
      trusted: ctx.isProjectTrusted(),
      session: ctx.sessionManager.getSessionFile(),
      model: ctx.model && spell(ctx.model),
      thinking: pi.getThinkingLevel(),
      models: ctx.modelRegistry.getAll().map(spell),
    };
    /** @type {Reply | undefined} */
    let last;
    const { child, ended } = start(["subagent", "serve"], input, (reply) => {
      if (reply.kind === "preview") onPreview(reply.text);
      else if (reply.kind !== "pulse") last = reply;
    });
    const cancel = () => {
      child.kill();
      child.stdout.destroy();
    };
    signal.addEventListener("abort", cancel);
    running++;
    const failure = await ended;
    running--;
    signal.removeEventListener("abort", cancel);
    return signal.aborted ? cancelled : (last ?? { kind: "refusal", text: failure ?? `${program()} gave no answer` });
  }

  /**
   * @param {object} request
   * @param {any} ctx
   */
  async function command(request, ctx) {
    const widget = `reconcile-subagent-${widgets++}`;
    const { kind, text } = await call(request, ctx, session.signal, (text) => ctx.ui.setWidget(widget, text.split("\n")));
    // Using ctx after the session's end throws.
    if (session.signal.aborted) return;
    ctx.ui.setWidget(widget, undefined);
    if (kind === "confirm") {
      if (await ctx.ui.confirm("Run this chain?", text)) await command({ ...request, ask: false }, ctx);
    } else if (kind === "answer" || kind === "failure") {
      pi.sendMessage({ customType: TOOL, content: text, display: true }, { triggerTurn: false });
    } else {
      // Pi puts a word of its own before an error.
      ctx.ui.notify(text.replace(/^error: /, ""), kind === "notice" ? "info" : "error");
    }
    if (!ctx.hasUI) console.error(text);
  }

  const commands = {
    ...ROLES,
    chain: "Run subagents in turn, each forked from the one before: STEP | STEP",
    subagents: "List the running subagents, or: stop ID",
  };
  for (const [name, description] of Object.entries(commands)) {
    pi.registerCommand(name, {
      description,
      handler: async (/** @type {string} */ text, /** @type {any} */ ctx) => {
        const done = command({ command: name, text, ask: ctx.hasUI }, ctx);
        // Pi takes no other input until a handler returns, and without a UI it exits then.
        if (!ctx.hasUI) return await done;
        done.catch((error) => session.signal.aborted || ctx.ui.notify(String(error), "error"));
      },
    });
  }

  const string = (/** @type {string} */ description) => ({ type: "string", description });
  const roles = Object.entries(ROLES).map(([name, description]) => `${name}: ${description}`);
  const tool = {
    name: TOOL,
    label: "Subagent",
    description:
      "Hand a task to a subagent and wait for its answer. It starts from a copy of this conversation, so the " +
      "task need not repeat what is known here, and only its final message comes back. One runs at a time.",
    parameters: {
      type: "object",
      required: ["task"],
      properties: {
        task: string("What to do, and what to report."),
        role: string(`Default: none, with the usual tools. ${roles.join("; ")}`),
        cwd: string("The folder to work in. Default: the current one."),
        provider: string("Default: the current one."),
        model: string("Default: the current one."),
        thinking: string("off, minimal, low, medium, high, xhigh or max. Default: the current level."),
      },
    },
    executionMode: "sequential",
    /** @type {(id: string, parameters: object, signal: AbortSignal | undefined, onUpdate: any, ctx: any) => Promise<object>} */
    execute: async (_, parameters, signal, onUpdate, ctx) => {
      const result = (/** @type {string} */ text) => ({ content: [{ type: "text", text }], details: {} });
      const either = AbortSignal.any([session.signal, signal ?? session.signal]);
      // A codemode script can call a tool several times at once, whatever its executionMode.
      const turn = queue.then(() => call({ parameters }, ctx, either, (text) => onUpdate?.(result(text))));
      queue = turn.catch(() => {});
      const { kind, text } = await turn;
      if (kind !== "answer") throw new Error(text);
      return result(text);
    },
  };

  // Two tools of one name at loading abort Pi, and a package can be installed after the last --apply.
  pi.on("session_start", () => {
    if (!pi.getAllTools().some((/** @type {any} */ other) => other.name === TOOL)) pi.registerTool(tool);
  });
  pi.on("session_shutdown", (/** @type {any} */ _, /** @type {any} */ ctx) => {
    const text = running > 0 && "The subagents that were still running ended with the session. /resume shows what they had done.";
    session.abort();
    if (!text) return;
    pi.sendMessage({ customType: TOOL, content: text, display: true }, { triggerTurn: false });
    ctx.ui.notify(text, "warning");
  });
}
