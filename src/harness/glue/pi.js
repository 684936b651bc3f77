import { forward } from "./forward.js";

/** @param {any} pi */
export default function (pi) {
  let prompts = 0;
  /** @param {any} ctx */
  const about = (ctx) => ({
    cwd: ctx.cwd,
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
    const ours = ctx.sessionManager.getBranch().filter((/** @type {any} */ entry) => entry.customType === "reconcile");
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
