// Runs a WASI program with the arguments, variables and files that a native one would get.
const fs = require("fs"), path = require("path"), { WASI } = require("wasi");
const { env } = process, args = process.argv.slice(1), preopens = { ".": "." };
const folders = [env.TEST_SRCDIR, env.TMPDIR, env.BUILD_WORKSPACE_DIRECTORY, env.BUILD_WORKING_DIRECTORY];
if (env.XML_OUTPUT_FILE) folders.push(path.dirname(env.XML_OUTPUT_FILE));
for (const folder of folders) if (folder && fs.existsSync(folder)) preopens[folder] = folder;
const wasi = new WASI({ version: "preview1", args, env, preopens, returnOnExit: true });
// Runfiles are links out of their folder, so the kernel follows them, not the runtime.
const calls = { ...wasi.wasiImport, path_open: (fd, _, ...rest) => wasi.wasiImport.path_open(fd, 0, ...rest) };
const code = new WebAssembly.Module(fs.readFileSync(args[0]));
process.exitCode = wasi.start(new WebAssembly.Instance(code, { wasi_snapshot_preview1: calls }));
