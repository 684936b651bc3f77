// Loaded by `reconcile doctor --live` for one start. Sends every request of this Pi to the doctor's
// model, and opens a session for each tool list as gentle-pi's children get it.

// @ts-expect-error Pi supplies this module to its extensions.
import * as sdk from "@earendil-works/pi-coding-agent";

/** @typedef {{ tools: string[], task: string }} Child */

/** @type {{ model: string, folder: string, children: Child[] }} */
const INQUIRY = JSON.parse("{}");
const PROVIDER = "reconcile-live";
const MODEL = "live";
/** Each session starts its own servers, and too many at once would miss Pi's deadline for them. */
const AT_ONCE = 4;

/** @type {any} The runtime of the main session, once it has sent a request. */
let modelRuntime;

/**
 * Another extension can switch the model or ask one of its own, so choosing ours is not enough.
 * Throwing here keeps a Pi that works differently from starting at all.
 */
function replaceProviders() {
  const runtime = sdk.ModelRuntime.prototype;
  const { prepareRequest, getAuth } = runtime;
  if (!prepareRequest || !getAuth) throw new Error("reconcile cannot keep this release of Pi from its providers");
  runtime.prepareRequest = function (/** @type {unknown} */ _, /** @type {object} */ options) {
    modelRuntime ??= this;
    return prepareRequest.call(this, this.getModel(PROVIDER, MODEL), { ...options, apiKey: undefined });
  };
  // Resolving a credential can run a command or refresh a sign-in.
  runtime.getAuth = function () {
    return getAuth.call(this, PROVIDER);
  };
}

/** The built-in extensions that bear on tools, under the names by which settings switch them. */
function builtIns() {
  const factories = {
    codemode: sdk.createCodemodeExtension(),
    "tool-search": sdk.createToolSearchExtension(),
    mcp: sdk.createMcpExtension(),
  };
  return Object.entries(factories).map(([name, factory]) => ({ name, factory, replaceable: true, builtin: true }));
}

/**
 * @param {Child} child
 * @param {{ cwd: string, projectTrusted: boolean }} project
 */
async function ask({ tools, task }, { cwd, projectTrusted }) {
  const services = await sdk.createAgentSessionServices({
    cwd,
    agentDir: INQUIRY.folder,
    modelRuntime,
    settingsManager: sdk.SettingsManager.create(cwd, INQUIRY.folder, { projectTrusted }),
    resourceLoaderOptions: { extensionFactories: builtIns() },
  });
  const { session } = await sdk.createAgentSessionFromServices({
    services,
    sessionManager: sdk.SessionManager.inMemory(cwd),
    model: modelRuntime.getModel(PROVIDER, MODEL),
    tools: [...tools, "subagent_parent_message"],
  });
  try {
    await session.bindExtensions({ mode: "print" });
    await session.prompt(task);
  } finally {
    await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
    session.dispose();
  }
}

/** @param {any} pi */
export default function (pi) {
  replaceProviders();
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  pi.registerProvider(PROVIDER, {
    baseUrl: `${INQUIRY.model}/v1`,
    apiKey: PROVIDER,
    api: "openai-completions",
    models: [{ id: MODEL, name: MODEL, reasoning: false, input: ["text"], cost, contextWindow: 1e6, maxTokens: 4096 }],
  });

  pi.on("agent_end", async (/** @type {unknown} */ _, /** @type {any} */ ctx) => {
    const project = { cwd: ctx.cwd, projectTrusted: ctx.isProjectTrusted() };
    process.env.GENTLE_PI_AGENTS_CHILD = "1";
    async function work() {
      for (let child = INQUIRY.children.shift(); child; child = INQUIRY.children.shift()) {
        await ask(child, project).catch((error) => console.error(`error: ${error?.message}`));
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  });
}
