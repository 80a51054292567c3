//! Language servers, asked through Neovim's own client.

use crate::common::{Workspace, missing};

/// Answers each line of `questions`: a method, a file, and the text that the cursor is just after.
const CLIENT: &str = r#"
    local root = vim.fn.getcwd()
    local id = vim.lsp.start_client({ cmd = vim.split(vim.env.SERVER, " "), root_dir = root })
    local client = vim.lsp.get_client_by_id(id)
    assert(vim.wait(100000, function() return client.initialized end))
    for question in io.lines("../questions") do
      local method, file, text = question:match("^(%S+) (%S+) (.*)$")
      local buffer = vim.fn.bufadd(file)
      vim.api.nvim_set_current_buf(buffer)
      vim.lsp.buf_attach_client(buffer, id)
      -- What is being typed is not saved.
      if method == "completion" then vim.api.nvim_buf_set_lines(0, -1, -1, false, { text }) end
      local lines, position = vim.api.nvim_buf_get_lines(0, 0, -1, false), nil
      for number, line in ipairs(lines) do
        local _, last = line:find(text, 1, true)
        if last then position = { line = number - 1, character = select(2, vim.str_utfindex(line, last)) } end
      end
      local params = { textDocument = vim.lsp.util.make_text_document_params(), position = position }
      local result = client.request_sync("textDocument/" .. method, params, 100000, buffer).result
      if method == "completion" then vim.api.nvim_buf_set_lines(0, -2, -1, false, {}) end
      local answer = "nothing"
      if result and method == "definition" then
        result = result[1] or result
        answer = vim.uri_to_fname(result.uri):gsub(vim.pesc(root .. "/"), "") .. ":" .. result.range.start.line + 1
      elseif result and method == "hover" then
        answer = result.contents.value:gsub("\n", " ")
      elseif result then
        answer = table.concat(vim.tbl_map(function(item) return item.label end, result.items), " ")
      end
      io.stdout:write(answer, "\n")
    end
"#;

/// Each answer must match its regular expression.
fn ask(ws: &Workspace, server: &str, questions: &[(&str, &str)]) {
    ws.write("../client.lua", CLIENT);
    ws.write("../questions", questions.iter().map(|(question, _)| format!("{question}\n")).collect::<String>());
    let run = ws.sh(&format!(
        r#"SERVER="{server}" timeout 600 nvim --headless --clean -n -c 'luafile ../client.lua' -c 'qa!'"#
    ));
    assert_eq!(run.stdout.lines().count(), questions.len(), "{}", run.output());
    for ((question, wanted), answer) in questions.iter().zip(run.stdout.lines()) {
        assert!(regex::Regex::new(wanted).unwrap().is_match(answer), "`{question}` gave `{answer}`, not `{wanted}`");
    }
}

#[test]
fn definitions_hover_and_completion() {
    if missing("nvim") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_cc", version = "0.1.1")
        bazel_dep(name = "platforms", version = "0.0.10")
        -- tools/BUILD --
        -- tools/defs.bzl --
        load(":kernel.bzl", _kernel = "kernel")
        kernel = _kernel
        -- tools/kernel.bzl --
        # Kernels.
        def kernel(name, tile = (8, 8), **rest):
            """Makes a tiled kernel."""
            native.cc_library(name = name + "_impl", **rest)
        shader = rule(lambda ctx: [], doc = "Compiles a shader.", attrs = {"stage": attr.string(), "_tool": attr.label()})
        -- lib/BUILD --
        load("//tools:defs.bzl", "kernel")

        kernel(name = "gemm", tile = (4, 4))
        filegroup(name = "lib")
        -- app/BUILD --
        load("@rules_cc//cc:defs.bzl", "cc_binary")
        load("//tools:kernel.bzl", "shader")
        cc_binary(
            name = "app",
            srcs = ["main.cc"],  # 😀 "not a label"
            tags = ["😀😀😀"], deps = ["//lib", "//lib:gemm_impl", ":local", "//absent:x"],
            target_compatible_with = ["@platforms//os:linux"],
        )
        shader(name = "local", stage = "$(location //tools:x) > $@")
        -- app/main.cc --
    "#,
    );
    let questions = [
        (r#"definition app/BUILD ["//lib"#, "^lib/BUILD:4$"),
        ("definition app/BUILD //lib:gemm_impl", "^lib/BUILD:3$"),
        ("definition app/BUILD :local", "^app/BUILD:9$"),
        ("definition app/BUILD main.cc", "^app/main.cc:1$"),
        ("definition app/BUILD //tools:ker", "^tools/kernel.bzl:1$"),
        (r#"definition app/BUILD , "shad"#, "^tools/kernel.bzl:5$"),
        ("definition app/BUILD @rules_cc//cc", "/cc/defs.bzl:1$"),
        ("definition app/BUILD os:linux", "/os/BUILD:"),
        ("definition app/BUILD //absent", "^nothing$"),
        ("definition app/BUILD not a", "^nothing$"),
        ("hover app/BUILD $(loc", "^nothing$"),
        (r#"definition lib/BUILD , "kernel"#, "^tools/kernel.bzl:2$"),
        ("hover lib/BUILD kern", r"def kernel\(name, tile = \(8, 8\), \*\*rest\).*Makes a tiled kernel"),
        ("hover app/BUILD cc_bin", "Links a program"),
        ("hover app/BUILD  dep", "deps: a list of labels.*libraries that it uses"),
        ("hover app/BUILD shad", "Compiles a shader"),
        ("hover app/BUILD //lib:gemm_impl", "cc_library //lib:gemm_impl"),
        ("completion app/BUILD cc_sh", "^cc_shared_library$"),
        (r#"completion app/BUILD cc_library(name = "x", copts = ["a", "b"], c"#, "^conlyopts cxxopts .*cc_library"),
        ("completion app/BUILD shader(st", "^stage$"),
        (r#"completion app/BUILD cc_test(deps = ["//li"#, "^//lib/ //lib:$"),
        (r#"completion app/BUILD cc_test(deps = ["//lib:g"#, "^//lib:gemm_impl$"),
        (r#"completion app/BUILD cc_test(srcs = ["ma"#, "^main.cc$"),
        (r#"completion app/BUILD load("@pl"#, "^@platforms//$"),
        (r#"completion app/BUILD load("//tools:kernel.bzl", ""#, "^kernel shader$"),
        ("completion tools/kernel.bzl x = native.gen", "^genrule genquery$"),
    ];
    ask(&ws, "$CUPEL lsp", &questions);
}

#[test]
fn clangd_goes_to_the_users_own_headers() {
    if missing("nvim") || missing("clangd") {
        return;
    }
    let ws = Workspace::new(super::compdb::PROJECT);
    ws.ok("compdb");
    let questions =
        [("definition app.cc , wh", "^lib/api/lib.h:4$"), ("definition app.cc + oth", "/outside/include/other.h:1$")];
    ask(&ws, "clangd --background-index=false", &questions);
}
