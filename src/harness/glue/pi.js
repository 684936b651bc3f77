import { forward } from "./forward.js";

/**
 * The agent's name, if this session is a child that a runner hosts in its own process.
 * pi-subagents-j0k3r keeps a list of those, and pi-subagents puts a tag into their instructions.
 *
 * @param {any} ctx
 * @returns {string | undefined}
 */
function hostedAgent(ctx) {
  const children = /** @type {any} */ (globalThis)[Symbol.for("pi.subagents.interactionSessions")];
  const listed = children?.get?.(ctx.sessionManager.getSessionId())?.requester?.subagentName;
  return listed ?? ctx.getSystemPrompt?.().match(/^<active_agent name="([^"]*)"\/>$/m)?.[1];
}

/** @param {any} pi */
export default function (pi) {
  let prompts = 0;
  /** @param {any} ctx */
  const about = (ctx) => ({
    cwd: ctx.cwd,
    agent_type: hostedAgent(ctx),
    argv: process.argv.slice(2),
    trusted: ctx.isProjectTrusted?.(),
    servers: pi.getMcpServers?.().map((/** @type {any} */ server) => server.name),
  });

  pi.on("session_start", async (/** @type {any} */ event, /** @type {any} */ ctx) => {
    /** @param {{ notice: string, level: string }} reply */
    const show = ({ notice, level }) => (ctx.hasUI ? ctx.ui.notify(notice, level) : console.error(notice));
    const failure = await forward(["pi", "start"], { ...about(ctx), source: event.reason, follow: ctx.hasUI }, 5, show);
    if (failure) show({ notice: failure, level: "warning" });
  });

  pi.on("before_agent_start", async (/** @type {any} */ event, /** @type {any} */ ctx) => {
    // What a compaction has dropped counts as not said.
    const entries = ctx.sessionManager.buildContextEntries?.() ?? ctx.sessionManager.getBranch();
    const ours = entries.filter((/** @type {any} */ entry) => entry.customType === "reconcile");
    const input = {
      ...about(ctx),
      prompt: event.prompt,
      first: prompts++ === 0,
      said: ours.map((/** @type {any} */ entry) => String(entry.content)),
      tools: pi.getActiveTools(),
      skills: event.systemPromptOptions?.skills?.map((/** @type {any} */ skill) => [skill.name, skill.filePath]),
    };
    let result;
    await forward(["pi", "prompt"], input, 12, ({ context, visible }) => {
      result = { message: { customType: "reconcile", content: context, display: visible } };
    });
    return result;
  });
}
