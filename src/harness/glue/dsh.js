import { forward } from "./forward.js";

export const name = "reconcile";

/** @param {any} message */
const textOf = (message) => message.content.map((/** @type {any} */ block) => block.text ?? "").join("\n");

/** @param {any} message */
const isOurs = (message) => message?.source?.plugin === name || message?.source?.kind === `plugin:${name}`;

/**
 * The messages of a session. The first way leaves out what a compaction has dropped.
 *
 * @param {any} session
 * @returns {any[]}
 */
function messagesOf(session) {
  if (session.deriveMessages) return session.deriveMessages();
  const events = session.snapshotEvents?.() ?? session.events;
  if (!Array.isArray(events)) throw new Error("a session's messages cannot be read");
  return events.map((event) => event.data);
}

/**
 * From format 4 on the old kind fails the whole turn. Before, the new one keeps the session from being opened again.
 *
 * @param {any} session
 */
function sourceIn({ header: { version } }) {
  if (typeof version !== "number") throw new Error("a session has no format version");
  return version >= 4 ? { kind: `plugin:${name}` } : { kind: "plugin", plugin: name };
}

/** @param {any} agent */
const about = ({ session: { header } }) => ({ cwd: header.cwd ?? process.cwd(), child: header.origin === "subagent" });

/** @param {any} ctx */
export function apply(ctx) {
  /** @type {WeakMap<object, Promise<unknown>>} */
  const starting = new WeakMap();
  /** @type {WeakSet<object>} */
  const prompted = new WeakSet();
  let stepped = false;
  let complained = false;

  /** @param {any} error */
  function complain(error) {
    if (complained) return;
    complained = true;
    console.error(
      `reconcile: the session hook does not know this DSH's plugin API (${error?.message}); update reconcile, then run \`reconcile --apply\``,
    );
  }

  /**
   * @param {any} agent
   * @param {string} source
   */
  async function started(agent, source) {
    const failure = await forward(["dsh", "start"], { ...about(agent), source }, 5, ({ notice }) => console.error(notice));
    if (failure && !about(agent).child) console.error(failure);
  }

  /** @param {any} event */
  async function start({ agent, source = "startup" }) {
    starting.set(agent, started(agent, source).catch(complain));
  }

  /** @param {any} event */
  async function ready({ agent }) {
    // From 0.1.6 on, no event tells of a session's start.
    if (!starting.has(agent)) await start({ agent });
    await starting.get(agent);
  }

  /**
   * @param {any} event
   * @param {any} decision
   */
  async function withContext({ agent, messages, step }, decision) {
    if (typeof step !== "number") throw new Error("a step has no number");
    if (decision.kind === "reject" || step !== 1) return decision;
    const source = sourceIn(agent.session);
    const all = [...decision.messages];
    const input = {
      ...about(agent),
      prompt: messages.map(textOf).join("\n"),
      first: !prompted.has(agent),
      said: messagesOf(agent.session).filter(isOurs).map(textOf),
      tools: ctx.get("tools").schemas(agent).map((/** @type {any} */ tool) => tool.name),
    };
    prompted.add(agent);
    await forward(["dsh", "prompt"], input, 12, ({ context, visible }) => {
      const form = visible ? { form: "notice", summary: context.slice(0, 120) } : {};
      const content = [{ type: "text", text: context }];
      all.push({ id: crypto.randomUUID(), role: "user", content, source: { ...source, ...form } });
    });
    return { ...decision, messages: [...all] };
  }

  /**
   * @param {any} event
   * @param {() => Promise<any>} next
   */
  async function beforeStep(event, next) {
    stepped = true;
    await ready(event).catch(complain);
    const decision = await next?.();
    try {
      return await withContext(event, decision);
    } catch (error) {
      complain(error);
      return decision;
    }
  }

  try {
    ctx.on("agent/pre-step", beforeStep, { prepend: true });
    ctx.on("agent/session-start", (/** @type {any} */ event) => void start(event).catch(complain));
    ctx.on("session/event", (/** @type {any} */ _, /** @type {any} */ event) => {
      if (event?.type === "step/start" && !stepped) complain(new Error("a step began without agent/pre-step"));
    });
  } catch (error) {
    complain(error);
  }
}
