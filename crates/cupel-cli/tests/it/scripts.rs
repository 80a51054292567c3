//! The shell and Python rules.

use crate::common::{Workspace, missing};

#[test]
fn a_shell_program_has_its_libraries_arguments_and_environment() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_shell", version = "0.4.0")
        -- BUILD --
        load("@rules_shell//shell:sh_binary.bzl", "sh_binary")
        load("@rules_shell//shell:sh_library.bzl", "sh_library")
        sh_library(name = "lib", srcs = ["lib.sh"], data = ["word.txt"])
        sh_binary(name = "main", srcs = ["main.sh"], deps = [":lib"], args = ["'a b'"], env = {"COLOUR": "red"})
        sh_binary(name = "two", srcs = ["main.sh", "lib.sh"])
        sh_binary(name = "launched", srcs = ["launched.sh"], deps = [":lib", "@rules_shell//shell/runfiles"], use_bash_launcher = True)
        -- lib.sh --
        word() { cat word.txt; }
        -- word.txt --
        hello
        -- main.sh --
        #!/bin/sh
        . ./lib.sh; echo "$(word)|$1|$2|$COLOUR"
        -- launched.sh --
        #!/bin/bash
        cat "$(rlocation _main/word.txt)"
        "#,
    );
    ws.ok("run //:main -- c").prints("hello|a b|c|red");
    ws.ok("run //:launched").prints("hello");
    ws.fails(1, "build //:two").says("exactly one script");
}

const PYTHON: &str = r#"
    -- MODULE.bazel --
    bazel_dep(name = "rules_python", version = "1.0.0")
    -- app/BUILD --
    load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")
    py_library(name = "words", srcs = ["lib/words.py"], imports = ["lib"])
    py_library(name = "marks", srcs = ["marks.py"])
    py_binary(name = "shout", srcs = ["shout.py"], deps = [":marks", ":words"])
    py_binary(name = "bare", main = "shout.py", srcs = ["shout.py"], deps = [":marks", ":words"], legacy_create_init = False)
    py_binary(name = "module", main_module = "app.shout", srcs = ["shout.py"], deps = [":marks", ":words"])
    py_test(name = "outer", srcs = ["outer.py"], data = [":shout"])
    py_binary(name = "nameless", srcs = ["shout.py"])
    py_binary(name = "old", main = "shout.py", srcs = ["shout.py"], python_version = "PY2")
    py_library(name = "escapes", imports = ["../../.."])
    -- app/lib/words.py --
    loud = str.upper
    -- app/marks.py --
    MARK = "!"
    -- app/shout.py --
    import sys, words
    from app import marks
    print(words.loud(sys.argv[1]) + marks.MARK)
    -- app/outer.py --
    import os, subprocess, sys
    shout = os.path.join(os.path.dirname(sys.argv[0]), "shout")
    assert subprocess.check_output([shout, "a"]) == b"A!\n"
    assert subprocess.check_output([sys.executable, shout, "b"]) == b"B!\n"
"#;

#[test]
fn a_python_program_runs_from_anywhere_and_leaves_the_sources_alone() {
    if missing("python3") {
        return;
    }
    let ws = Workspace::new(PYTHON);
    ws.ok("run //app:shout -- 'a b'").prints("A B!");
    ws.ok("run //app:module -- m").prints("M!");
    ws.sh(r#"ln -s "$PWD/bazel-bin/app/shout" "$OUTSIDE/link"; cd /; "$OUTSIDE/link" c"#).prints("C!");
    ws.sh("find app -name __pycache__").prints("");
    ws.ok("test //app:outer --test_output=errors");
    ws.ok("run //app:bare -- d").prints("D!");
    assert!(ws.exists("bazel-bin/app/shout.runfiles/_main/app/lib/__init__.py"));
    assert!(!ws.exists("bazel-bin/app/bare.runfiles/_main/app/lib/__init__.py"));
    ws.sh(r#"cp bazel-bin/app/shout "$OUTSIDE/copy"; ! "$OUTSIDE/copy""#).says("cannot find its runfiles");
}

#[test]
fn python_mistakes_name_their_cause() {
    let ws = Workspace::new(PYTHON);
    ws.fails(1, "build //app:nameless").says("the main file `nameless.py` is not among them");
    ws.fails(1, "build //app:old").says("Python 2 is not supported");
    ws.fails(1, "build //app:escapes").says("`../../..` leads out of the runfiles");
}

#[test]
fn a_toolchain_picks_the_interpreter_and_starlark_rules_give_sources() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_python", version = "1.0.0")
        register_toolchains("//:toolchain")
        -- defs.bzl --
        load("@rules_python//python:py_info.bzl", "PyInfo")
        def _generated(ctx):
            source = ctx.actions.declare_file("gen/made.py")
            ctx.actions.write(source, "made\n")
            return [PyInfo(transitive_sources = depset([source]), imports = depset(["_main/gen"]))]
        generated = rule(_generated)
        -- BUILD --
        load("@rules_python//python:defs.bzl", "py_binary", "py_runtime", "py_runtime_pair")
        load(":defs.bzl", "generated")
        py_runtime(name = "runtime", interpreter = "interpreter.sh", files = ["standard.txt"])
        py_runtime_pair(name = "pair", py3_runtime = ":runtime")
        toolchain(name = "toolchain", toolchain = ":pair", toolchain_type = "@rules_python//python:toolchain_type")
        generated(name = "made")
        py_binary(name = "main", srcs = ["main.py"], deps = [":made"], interpreter_args = ["-u"])
        -- main.py --
        -- standard.txt --
        standard
        -- interpreter.sh --
        #!/bin/sh
        echo "$1 ${2##*/}"; cat standard.txt "$(echo "$PYTHONPATH" | cut -d: -f2)/made.py"
        "#,
    );
    ws.ok("run //:main").prints("-u main.py\nstandard\nmade");
}

#[test]
fn requirements_and_interpreters_are_the_hosts() {
    if missing("python3") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_python", version = "1.0.0")
        python = use_extension("@rules_python//python/extensions:python.bzl", "python")
        python.toolchain(python_version = "3.1")
        pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
        pip.parse(hub_name = "pypi", python_version = "3.1", requirements_lock = "//:requirements.txt")
        use_repo(pip, "pypi")
        -- requirements.txt --
        --index-url https://example.invalid/simple
        Cupel.Test-Package==1.0 \
            --hash=sha256:00  # via nothing
        -- BUILD --
        load("@pypi//:requirements.bzl", "requirement")
        py_binary(name = "main", srcs = ["main.py"], deps = [requirement("cupel-test.package")])
        -- main.py --
        import cupel_test_package
        "#,
    );
    ws.sh(r#"mkdir -p "$(python3 -c 'import site; print(site.getusersitepackages())')""#);
    ws.fails(1, "build //:main").says("pip install 'Cupel.Test-Package==1.0'").says("asks for Python 3.1,");
    ws.sh(r#"cd "$(python3 -c 'import site; print(site.getusersitepackages())')"
        mkdir cupel_test_package-1.0.dist-info; echo 'print("installed")' > cupel_test_package.py"#);
    ws.ok("run //:main").prints("installed");
}

#[test]
fn a_script_that_cannot_start_blames_its_first_line() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_binary(name = "script", srcs = ["script.sh"])
        -- script.sh --
        #!/no/such/shell -e
        "#,
    );
    ws.fails(6, "run //:script").says("names `/no/such/shell`");
    ws.edit("script.sh", "/no/such/shell -e", "/bin/sh\r");
    ws.fails(6, "run //:script").says("Unix line endings");
}

#[test]
fn rare_attributes_are_taken_and_checked() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        sh_binary(name = "show", srcs = ["show.sh"], env = {"WHO": "rule"}, env_inherit = ["WHO"])
        sh_test(name = "sharded", srcs = ["show.sh"], shard_count = -3)
        py_library(
            name = "lib",
            precompile_invalidation_mode = "checked_hash",
            precompile_optimize_level = 2,
            precompile_source_retention = "keep_source",
        )
        -- show.sh --
        #!/bin/sh
        echo $WHO
        "#,
    );
    ws.ok("run //:show").prints("rule");
    ws.cupel("run //:show").env("WHO", "caller").ok().prints("caller");
    ws.fails(1, "build //:sharded").says("must not be negative");
    ws.ok("build //:lib");
    ws.edit("BUILD", "keep_source", "omit_source");
    ws.fails(1, "build //:lib").says("precompile_source_retention");
}
