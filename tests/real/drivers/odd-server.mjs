// An MCP server with unusual habits.
//   odd-server.mjs stdio [DELAY_MS]   lists its tools on standard output, after the delay
//   odd-server.mjs http FOLDER        serves one habit at each path, and writes its port to FOLDER/port.
//                                     /busy answers 503 once for each time that FOLDER/busy is created.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

const STATELESS = "2026-07-28";
const PATHS = ["/plain", "/busy", "/pinging", "/stateless"];
const [transport, argument] = process.argv.slice(2);

const plain = { description: "Finds.", inputSchema: { type: "object", properties: {} } };
const tools = [
  { ...plain, name: "find" },
  { ...plain, name: "find-it" },
  { ...plain, name: "eager", _meta: { "anthropic/alwaysLoad": true } },
  { ...plain, name: "filter", inputSchema: { type: "object", properties: { $filter: { type: "string" } } } },
];

/** @typedef {{id?: number | string, method?: string, params?: any}} Message */

/** @param {Message} message */
function answer({ id, method, params }) {
  const serverInfo = { name: "odd", version: "1.0.0" };
  if (method === "initialize") {
    const result = { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo };
    return { jsonrpc: "2.0", id, result };
  }
  if (method === "tools/list") return { jsonrpc: "2.0", id, result: { tools } };
  return { jsonrpc: "2.0", id, error: { code: -32601, message: `no method ${method}` } };
}

/** @param {Message} message */
function answerStateless({ id, method, params }) {
  if (params?._meta?.["io.modelcontextprotocol/protocolVersion"] !== STATELESS) {
    const data = { supported: [STATELESS], requested: params?.protocolVersion };
    return { jsonrpc: "2.0", id, error: { code: -32022, message: "unsupported protocol version", data } };
  }
  const discovered = { supportedVersions: [STATELESS], capabilities: { tools: {} } };
  const content = method === "server/discover" ? discovered : { tools };
  return { jsonrpc: "2.0", id, result: { resultType: "complete", ttlMs: 0, cacheScope: "private", ...content } };
}

async function serveStdio() {
  await setTimeout(Number(argument ?? 0));
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(JSON.stringify(answer(message)));
  }
}

/** What goes on once a ping is answered, by the ping's id. @type {Map<unknown, () => void>} */
const pings = new Map();

/** @type {import("node:http").RequestListener} */
async function serveHttp(request, response) {
  if (request.url === "/locked") return void response.writeHead(401).end();
  if (request.method !== "POST") return void response.writeHead(405).end();
  if (!PATHS.includes(request.url ?? "")) return void response.writeHead(404).end();
  /** @type {Message} */
  const message = JSON.parse(await text(request));
  if (request.url === "/busy" && existsSync(`${argument}/busy`)) {
    rmSync(`${argument}/busy`);
    return void response.writeHead(503).end();
  }
  if (message.id === undefined || message.method === undefined) {
    pings.get(message.id)?.();
    return void response.writeHead(202).end();
  }
  if (request.url === "/pinging" && message.method === "tools/list") {
    const id = `ping-${pings.size}`;
    pings.set(id, () => response.end(`data: ${JSON.stringify(answer(message))}\n\n`));
    response.writeHead(200, { "content-type": "text/event-stream" });
    return void response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, method: "ping" })}\n\n`);
  }
  const reply = request.url === "/stateless" ? answerStateless(message) : answer(message);
  const status = reply.error?.code === -32022 ? 400 : 200;
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(reply));
}

if (transport === "stdio") {
  await serveStdio();
} else {
  const server = createServer(serveHttp).listen(0, "127.0.0.1", () => {
    writeFileSync(`${argument}/port`, String(server.address().port));
    console.log("listening");
  });
}
