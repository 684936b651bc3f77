import { forward } from "./forward.js";

export const name = "reconcile";

/** @param {any} message */
const textOf = (message) => message.content.map((/** @type {any} */ block) => block.text ?? "").join("\n");

/** @param {any} ctx */
export function apply(ctx) {
  /** @type {WeakMap<object, Promise<unknown>>} */
  const starting = new WeakMap();
  /** @type {WeakSet<object>} */
  const prompted = new WeakSet();
  /** @param {any} agent */
  const about = ({ session: { header } }) => ({ cwd: header.cwd ?? process.cwd(), child: header.origin === "subagent" });

  /** @param {any} event */
  async function started({ agent, source }) {
    const failure = await forward(["dsh", "start"], { ...about(agent), source }, 5, ({ notice }) => console.error(notice));
    if (failure && !about(agent).child) console.error(failure);
  }

  /**
   * @param {any} agent
   * @param {any[]} messages
   */
  async function contextFor(agent, messages) {
    const ours = agent.session.events.filter((/** @type {any} */ event) => event.data?.source?.plugin === name);
    const input = {
      ...about(agent),
      prompt: messages.map(textOf).join("\n"),
      first: !prompted.has(agent),
      said: ours.map((/** @type {any} */ event) => textOf(event.data)),
      tools: ctx.get("tools").schemas(agent).map((/** @type {any} */ tool) => tool.name),
    };
    prompted.add(agent);
    /** @type {object[]} */
    const added = [];
    await forward(["dsh", "prompt"], input, 12, ({ context, visible }) => {
      const form = visible ? { form: "notice", summary: context.slice(0, 120) } : {};
      const source = { kind: "plugin", plugin: name, ...form };
      added.push({ id: crypto.randomUUID(), role: "user", content: [{ type: "text", text: context }], source });
    });
    return added;
  }

  ctx.on("agent/session-start", (/** @type {any} */ event) => {
    starting.set(event.agent, started(event).catch(() => {}));
  });

  ctx.on(
    "agent/pre-step",
    async (/** @type {any} */ { agent, messages, step }, /** @type {() => Promise<any>} */ next) => {
      await starting.get(agent);
      const decision = await next();
      if (decision.kind === "reject" || step !== 1) return decision;
      const added = await contextFor(agent, messages).catch(() => []);
      return { ...decision, messages: [...decision.messages, ...added] };
    },
    { prepend: true },
  );
}
