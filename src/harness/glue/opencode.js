import { forward } from "./forward.js";

/** @param {{ client: any, directory: string }} plugin */
export default async function ({ client, directory }) {
  /**
   * What the model is told in each request, by session. No compaction drops it.
   *
   * @type {Map<string, string>}
   */
  const contexts = new Map();
  const isHeadless = process.argv.includes("run");

  /** @param {{ notice: string, level: string }} reply */
  function show({ notice, level }) {
    if (isHeadless) return console.error(notice);
    const toast = () => client.tui.showToast({ body: { message: notice, variant: level, duration: 10000 } }).catch(() => {});
    // The session's first message is drawn over a toast that is already there.
    setTimeout(toast, 1500).unref();
  }

  /**
   * @param {string} id
   * @param {{ message: any, parts: any[] }} said
   */
  async function prompted(id, { message, parts }) {
    const session = await client.session.get({ path: { id } });
    const child = Boolean(session.data?.parentID);
    const first = !contexts.has(id);
    const about = { cwd: directory, child, agent: message.agent, agent_type: child ? message.agent : undefined };
    // A subagent that is resumed keeps the answer to its first task.
    if (child && !first) return;
    contexts.set(id, "");
    if (first && !child) {
      const failure = await forward(["opencode", "start"], { ...about, follow: !isHeadless }, 5, show);
      if (failure) show({ notice: failure, level: "warning" });
    }
    const prompt = parts.map((part) => (part.type === "text" && !part.synthetic ? part.text : "")).join("\n");
    await forward(["opencode", "prompt"], { ...about, prompt, first }, 12, ({ context }) => contexts.set(id, context));
  }

  return {
    // An error in a handler would fail the user's message.
    "chat.message": (/** @type {any} */ input, /** @type {any} */ output) => prompted(input.sessionID, output).catch(() => {}),
    "experimental.chat.system.transform": async (/** @type {any} */ input, /** @type {any} */ output) => {
      const context = contexts.get(input.sessionID);
      // Some providers take only one system message.
      if (context) output.system?.push([output.system.pop(), context].join("\n\n"));
    },
  };
}
