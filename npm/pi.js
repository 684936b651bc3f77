// The extension that `pi install` loads: the session hook, with the package's own binary.

import { takeOver } from "../src/harness/glue/forward.js";
import hook from "../src/harness/glue/pi.js";
import { findBinary } from "./binary.js";

/** @param {any} pi */
export default function (pi) {
  const binary = findBinary();
  if (!binary) return;
  takeOver(binary);
  hook(pi);
}
