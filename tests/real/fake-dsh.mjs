// Stands in for the releases of DSH that cannot be installed, and for ones that do not exist yet.
// usage: fake-dsh.mjs PLUGIN API
// Runs two turns of one session, and prints the sources of the messages that the plugin added.

const [plugin, api] = process.argv.slice(2);
const version = { "0.1.1": 0, "0.1.2": 0, "0.1.6": 3 }[api] ?? 4;
const log = [];
const session = { header: { version, cwd: process.cwd() } };
if (api === "0.1.1") session.events = log;
else if (api !== "no-log") session.snapshotEvents = () => [...log];
if (api === "no-version") session.header.version = undefined;

const listeners = new Map();
const tools = { schemas: () => [{ name: "mcp__codegraph__codegraph_explore" }] };
(await import(plugin)).apply({
  on: (event, listener) => listeners.set(event, listener),
  get: () => (api === "no-tools" ? undefined : tools),
});

const agent = { session };
if (version === 0) listeners.get("agent/session-start")?.({ agent, source: "startup" });
for (const text of ["First.", "Second."]) {
  const messages = [{ content: [{ type: "text", text }], source: { kind: "user" } }];
  const next = async () => ({ kind: "enter", messages });
  const beforeStep = api === "no-pre-step" ? next : listeners.get("agent/pre-step");
  const decision = await beforeStep({ agent, messages, step: 1 }, next);
  if (decision.messages[0] !== messages[0]) throw new Error("the prompt is lost");
  listeners.get("session/event")?.(session, { type: "step/start" });
  log.push(...decision.messages.map((data) => ({ type: "user/message", data })));
}
console.log(JSON.stringify(log.map(({ data }) => data.source.kind)));
