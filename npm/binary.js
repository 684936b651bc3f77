// Finds the binary, which the package manager has installed in a package for this platform.

import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

/** @returns {string | undefined} its path, or nothing once the reason has been printed */
export function findBinary() {
  const { name, version, optionalDependencies } = load("../package.json");
  const platform = `${process.platform}-${process.arch}`;
  const carrier = `${name}-${platform}`;
  if (!(carrier in optionalDependencies)) {
    console.error(`reconcile: ${name} has no binary for ${platform}; build one from the source with cargo`);
    return undefined;
  }
  try {
    const found = load(`${carrier}/package.json`).version;
    if (found === version) return load.resolve(`${carrier}/bin/reconcile${process.platform === "win32" ? ".exe" : ""}`);
    console.error(`reconcile: ${name} is at ${version}, but ${carrier} at ${found}; install both at one version`);
  } catch {
    console.error(`reconcile: the package ${carrier} is missing; install ${name} again, with its optional dependencies`);
  }
  return undefined;
}
