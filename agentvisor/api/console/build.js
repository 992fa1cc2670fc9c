// `node build.js FOLDER` writes all that is served. It is committed, so that users need no Node.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const notice = readFileSync(here("../../../node_modules/diff/LICENSE"), "utf8");

buildSync({
  entryPoints: [
    { in: here("shell/main.js"), out: "console" },
    { in: here("styles/all.css"), out: "console" },
    { in: here("shell/icon.svg"), out: "icon" },
  ],
  outdir: process.argv[2],
  loader: { ".svg": "copy" },
  footer: { js: `/* This includes jsdiff, under these terms.\n\n${notice}*/` },
  format: "esm",
  bundle: true,
  minify: true,
});
