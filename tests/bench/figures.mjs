// Turns hyperfine's rounds in the working folder into rows of the benchmark's two tables.
// Each row starts with the name of its table. lib.sh describes the arguments.
import { globSync, readFileSync } from "node:fs";

/**
 * @typedef {{ command: string, times: number[], user: number, system: number, memory_usage_byte: number[] }} Result
 * @typedef {{ command: string, time: number, cpu: number, peak: number }} Figures In milliseconds and megabytes.
 */

/** @param {number[]} values */
function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/**
 * @param {Figures[]} figures
 * @param {string} figure Commands by their places, as in `2/1` or `1-2/3`.
 */
function ratio(figures, figure) {
  const [above, below] = figure.split("/").map((side) => {
    const [time, less = 0] = side.split("-").map((place) => figures[Number(place) - 1].time);
    return time - less;
  });
  return above / below;
}

/** @returns {Figures[]} One for each command, over all rounds. */
function readFigures() {
  /** @type {Result[][]} */
  const rounds = globSync("times-?.json").map((file) => JSON.parse(readFileSync(file, "utf8")).results);
  return rounds[0].map(({ command }, index) => {
    const results = rounds.map((round) => round[index]);
    return {
      command,
      time: 1000 * median(results.flatMap((result) => result.times)),
      cpu: 1000 * median(results.map((result) => result.user + result.system)),
      peak: Math.max(...results.flatMap((result) => result.memory_usage_byte)) / 1e6,
    };
  });
}

/**
 * @param {Figures[]} figures
 * @param {string[]} words
 */
function printRows(figures, [name]) {
  for (const { command, time, cpu, peak } of figures) {
    // hyperfine reports the highest peak so far, which says nothing of a smaller program after a larger one.
    const ownPeak = /^(reconcile|start hook)/.test(command) ? peak.toFixed(0) : "";
    const cells = [name, command, time.toFixed(1), cpu.toFixed(1), (time / figures[0].time).toFixed(2), ownPeak];
    console.log(`time | ${cells.join(" | ")} |`);
  }
}

/**
 * @param {Figures[]} figures
 * @param {string[]} words
 */
function printTarget(figures, [name, figure, bound, limit]) {
  const value = figure === "peak" ? figures[0].peak : ratio(figures, figure);
  const isMet = bound === "at least" ? value >= Number(limit) : value <= Number(limit);
  console.log(`target | ${name} | ${value.toFixed(1)} | ${bound} ${limit} | ${isMet ? "yes" : "NO"} |`);
}

const [table, ...words] = process.argv.slice(2);
(table === "rows" ? printRows : printTarget)(readFigures(), words);
