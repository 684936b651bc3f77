// The plugin that `dsh plugin add` loads: the session hook, with the package's own binary.

import { apply as hook } from "../src/harness/glue/dsh.js";
import { takeOver } from "../src/harness/glue/forward.js";
import { findBinary } from "./binary.js";

export const name = "reconcile-package";

/** @param {any} ctx */
export function apply(ctx) {
  const binary = findBinary();
  if (!binary) return;
  takeOver(binary);
  hook(ctx);
}
