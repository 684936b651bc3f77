// Loaded by `reconcile doctor --live` for one start. Sends every request of this DSH to the doctor's
// model, and opens one session, in a profile of any kind.

/** @type {{ model: string, prompt: string }} */
const INQUIRY = JSON.parse("{}");
/**
 * No adapter has this provider. So in a DSH whose requests no longer pass the listener below, the
 * session fails before it can start a subagent that names a real one.
 */
const ROUTE = { provider: "reconcile-live", model: "live" };

export const name = "reconcile-live";
export const inject = ["llm", "agents", "loader"];

/** @param {any} ctx */
async function connect(ctx) {
  const { DeepSeekAdapter, resolveAdapterOptions } = await ctx.loader.import("@deepseek-ai/dsh-llm-deepseek");
  const options = resolveAdapterOptions({ baseURL: INQUIRY.model });
  return new DeepSeekAdapter({
    options: () => options,
    resolveApiKey: async () => name,
    resolveUserId: () => name,
    resolveAttachments: () => undefined,
  });
}

/** @param {any} ctx */
async function converse(ctx) {
  await ctx.loader.await();
  // In the web profile, a session gets its tools from the default preset.
  const presets = ctx.get("agentPresets");
  const agentPreset = presets && (await presets.resolve()).id;
  const { agent } = await ctx.agents.create({
    sessionId: `session-${crypto.randomUUID()}`,
    meta: { cwd: process.cwd(), ...(presets && { agentPreset }) },
    agentOptions: ROUTE,
    setup: async (/** @type {any} */ scope) => void (await presets?.mount(scope, agentPreset)),
  });
  await agent.whenIdle();
  const content = [{ type: "text", text: INQUIRY.prompt }];
  agent.followup({ id: crypto.randomUUID(), role: "user", content, source: { kind: "user" } });
  await agent.whenIdle();
}

/** @param {any} ctx */
export function apply(ctx) {
  /** @type {Promise<any> | undefined} */
  let adapter;
  /** @param {object} request */
  async function* answer(request) {
    adapter ??= connect(ctx);
    yield* (await adapter).stream({ ...request, ...ROUTE, reasoningEffort: undefined });
  }
  ctx.on("llm/stream", answer, { prepend: true });
  ctx.on("agent/error", (/** @type {any} */ event) => console.error(`error: ${event?.error?.message}`));

  const exit = ctx.get("appExit");
  converse(ctx)
    .catch((error) => console.error(`error: ${error?.message}`))
    .then(() => exit(0));
}
