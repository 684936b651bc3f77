// An npm registry on loopback for the tarballs in one folder. It writes its address into a file.
// usage: registry.mjs FOLDER FILE

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

const [folder, addressFile] = process.argv.slice(2);
/** @type {Map<string | undefined, string | Buffer>} */
const pages = new Map();

const server = createServer((request, response) => {
  const page = pages.get(request.url);
  response.writeHead(page ? 200 : 404, { "content-type": "application/json" }).end(page ?? "{}");
});

server.listen(0, "127.0.0.1", () => {
  const address = `http://127.0.0.1:${server.address().port}`;
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".tgz"))) {
    const path = join(folder, file);
    const manifest = JSON.parse(execFileSync("tar", ["-xzOf", path, "package/package.json"], { encoding: "utf8" }));
    const { name, version } = manifest;
    const bytes = readFileSync(path);
    const integrity = `sha512-${createHash("sha512").update(bytes).digest("base64")}`;
    const dist = { tarball: `${address}/${name}/-/${file}`, integrity };
    const versions = { [version]: { ...manifest, dist } };
    pages.set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
    pages.set(`/${name}/-/${file}`, bytes);
  }
  writeFileSync(addressFile, address);
  console.log("listening");
});
