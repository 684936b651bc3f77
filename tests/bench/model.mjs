// A model on the given loopback port that ends every turn at once, for a harness that is timed alone.
import { createServer } from "node:http";

const usage = { input_tokens: 1, output_tokens: 1 };
const message = [
  { type: "message_start", message: { id: "bench", type: "message", role: "assistant", content: [], usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hello." } },
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
  { type: "message_stop" },
];
const completion = { choices: [{ index: 0, delta: { content: "Hello." }, finish_reason: "stop" }] };

/** @param {string} path */
function stream(path) {
  if (!path.startsWith("/v1/messages")) return `data: ${JSON.stringify(completion)}\n\ndata: [DONE]\n\n`;
  return message.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
}

createServer((request, response) => {
  request.resume().on("end", () => {
    response.writeHead(200, { "content-type": "text/event-stream" }).end(stream(request.url ?? ""));
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
