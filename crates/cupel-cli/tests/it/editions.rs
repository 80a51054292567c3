//! What C++ projects take from the built-in `rules_python`, `bazel_tools` and `rules_cc`.

use crate::common::{Invocation, Workspace, missing};

fn with_python(archive: &str) -> Workspace {
    let ws = Workspace::new(archive);
    let file = if ws.exists("MODULE.bazel") { ws.read("MODULE.bazel") } else { return ws };
    ws.write("MODULE.bazel", format!("bazel_dep(name = 'rules_python', version = '1.4.1')\n{file}"));
    ws
}

/// `cupel`, with the programs of `../outside/bin` first in `PATH`.
fn with_own_programs(ws: &Workspace, arguments: &str) -> Invocation {
    ws.cupel(arguments).env("PATH", format!("{}/bin:{}", ws.outside().display(), std::env::var("PATH").unwrap()))
}

/// Puts a distribution with one header among the user's packages.
fn install_arrays(ws: &Workspace) {
    ws.sh(r#"site=$(python3 -c 'import site; print(site.getusersitepackages())')
        mkdir -p "$site"/{cupel_arrays-2.0.dist-info,arrays/include}; cd "$site"
        echo 'arrays/include/arrays.h,sha256=0,1' > cupel_arrays-2.0.dist-info/RECORD
        echo '#define RANK 7' > arrays/include/arrays.h"#);
}

const EXTENSION: &str = r#"
    -- BUILD --
    cc_binary(
        name = "twice.so",
        srcs = ["twice.c"],
        linkshared = True,
        deps = ["@rules_python//python/cc:current_py_cc_headers"],
    )
    py_binary(name = "main", srcs = ["main.py"], data = [":twice.so"])
    cc_binary(name = "embeds", srcs = ["embeds.c"], deps = ["@rules_python//python/cc:current_py_cc_libs"])
    -- twice.c --
    #include <Python.h>
    static PyObject *of(PyObject *self, PyObject *number) { return PyNumber_Add(number, number); }
    static PyMethodDef methods[] = {{"of", of, METH_O, NULL}, {NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_twice(void) { return PyModule_Create(&module); }
    -- main.py --
    import twice
    print(twice.of(21))
    -- embeds.c --
    #include <Python.h>
    int main(void) {
      Py_Initialize();
      PyRun_SimpleString("print(6 * 7)");
      return Py_FinalizeEx();
    }
"#;

#[test]
fn an_extension_module_imports_and_an_embedded_interpreter_runs() {
    if missing("python3") {
        return;
    }
    let ws = with_python(EXTENSION);
    ws.ok("run //:main").prints("42");
    ws.ok("run //:embeds").prints("42");
}

#[test]
fn missing_python_headers_come_with_a_remedy_and_are_noticed_once_there() {
    let ws = with_python(
        r#"
        -- BUILD --
        cc_library(name = "uses", srcs = ["uses.c"], deps = ["@rules_python//python/cc:current_py_cc_headers_abi3"])
        -- uses.c --
        #include <Python.h>
        int answer = ANSWER;
        -- ../outside/bin/python3 --
        #!/bin/sh
        cat <<END
        {"executable": "$0", "folders": [], "freethreaded": false, "is_virtual": false, "version": "3.12.1",
         "include": "$OUTSIDE/python3.12", "platinclude": "$OUTSIDE/apart", "multiarch": "",
         "libraries": [], "static_linkopts": []}
        END
        "#,
    );
    with_own_programs(&ws, "build //:uses").fails(1).says("lacks `Python.h`: install the package `python3.12-dev`");
    ws.write("../outside/python3.12/Python.h", "#include \"pyconfig.h\"\n");
    ws.write("../outside/apart/pyconfig.h", "#define ANSWER 42\n");
    with_own_programs(&ws, "build //:uses").ok();
    with_own_programs(&ws, "build @rules_python//python/cc:current_py_cc_libs").fails(1).says("lacks `libpython`");
}

#[test]
fn settings_and_make_variables_follow_the_interpreter() {
    if missing("python3") {
        return;
    }
    let ws = with_python(
        r#"
        -- BUILD --
        load("@rules_python//python:versions.bzl", "MINOR_MAPPING")
        SETTINGS = "@rules_python//python/config_settings:"
        genrule(
            name = "facts",
            outs = ["facts.txt"],
            cmd = "$(PYTHON3) -c 'import sys; print(\"%d.%d\" % sys.version_info[:2], *sys.argv[1:], sys.prefix)'" +
                  select({SETTINGS + "is_python_" + version: " " + version for version in MINOR_MAPPING}) +
                  select({SETTINGS + "is_py_freethreaded": " free", SETTINGS + "is_py_non_freethreaded": " locked"}) +
                  select({"@rules_python//python:PY3": " > $@"}),
            toolchains = ["@rules_python//python:current_py_toolchain"],
        )
        py_runtime(name = "own", interpreter = "bin/own.sh")
        load("@rules_python//python:defs.bzl", "py_runtime_pair")
        py_runtime_pair(name = "pair", py3_runtime = ":own")
        toolchain(name = "toolchain", toolchain = ":pair", toolchain_type = "@rules_python//python:toolchain_type")
        -- bin/own.sh --
        #!/bin/sh
        echo own
        "#,
    );
    ws.sh("python3 -m venv --without-pip \"$OUTSIDE\"");
    with_own_programs(&ws, "build //:facts --@rules_python//python/config_settings:bootstrap_impl=script").ok();
    let facts = ws.read("bazel-bin/facts.txt");
    let facts: Vec<_> = facts.split_whitespace().collect();
    assert_eq!(facts, [facts[0], facts[0], "locked", ws.outside().to_str().unwrap()]);
    ws.ok("build //:facts --extra_toolchains=//:toolchain");
    assert_eq!(ws.read("bazel-bin/facts.txt"), "own\n");
}

const REGISTRATIONS: &str = r#"
    -- MODULE.bazel --
    python = use_extension("@rules_python//python/extensions:python.bzl", "python")
    python.toolchain(python_version = "3")
    use_repo(python, "pythons_hub")
    runtime = use_repo_rule("@rules_python//python/local_toolchains:repos.bzl", "local_runtime_repo")
    runtime(name = "present", interpreter_path = "python3", on_failure = "fail")
    toolchains = use_repo_rule("@rules_python//python/local_toolchains:repos.bzl", "local_runtime_toolchains_repo")
    toolchains(name = "local", runtimes = ["present"])
    register_toolchains(
        "@pythons_hub//:all",
        "@local//:all",
        "@rules_python//python/runtime_env_toolchains:all",
        "@bazel_tools//tools/python:autodetecting_toolchain",
    )
    -- defs.bzl --
    def _says(ctx):
        python = ctx.toolchains["@rules_python//python:toolchain_type"].py3_runtime.interpreter
        code = "open(%r, 'w').write(%r)" % (ctx.outputs.out.path, python.owner.repo_name.split("+")[-1])
        ctx.actions.run(executable = python, arguments = ["-c", code], outputs = [ctx.outputs.out], use_default_shell_env = True)
    says = rule(_says, attrs = {"out": attr.output()}, toolchains = ["@rules_python//python:toolchain_type"])
    -- BUILD --
    load("@rules_python//python:packaging.bzl", "py_wheel")
    load(":defs.bzl", "says")
    says(name = "says", out = "said.txt")
    cc_test(name = "plain", srcs = ["plain.c"])
    -- plain.c --
    int main(void) { return 0; }
"#;

#[test]
fn registered_python_toolchains_serve_rules_that_need_one() {
    if missing("python3") {
        return;
    }
    let ws = with_python(REGISTRATIONS);
    for (first, wanted) in [
        ("@pythons_hub//:all", "present"),
        ("@rules_python//python/runtime_env_toolchains:all", "host_python"),
        ("@rules_python//python:autodetecting_toolchain", "bazel_tools"),
    ] {
        ws.ok(&format!("build //:says --extra_toolchains={first}"));
        assert_eq!(ws.read("bazel-bin/said.txt"), wanted);
    }
    ws.write("MODULE.bazel", "bazel_dep(name = 'rules_python', version = '1.4.1')\n");
    ws.ok("build //:says");
    assert_eq!(ws.read("bazel-bin/said.txt"), "host_python");
}

#[test]
fn a_build_without_python_never_starts_it() {
    let ws = with_python(REGISTRATIONS);
    ws.write("../outside/bin/python3", "#!/bin/sh\ntouch \"$OUTSIDE/started\"\nexit 1\n");
    with_own_programs(&ws, "test //:plain --@rules_python//python/config_settings:python_version=3.12").ok();
    assert!(!ws.exists("../outside/started"));
    with_own_programs(&ws, "build @rules_python//python/cc:current_py_cc_headers").fails(1).says("does not run");
}

#[test]
fn a_starlark_rule_describes_an_interpreter_with_all_of_bazels_parameters() {
    let ws = with_python(
        r#"
        -- defs.bzl --
        def _runtime(ctx):
            return [platform_common.ToolchainInfo(py3_runtime = PyRuntimeInfo(
                interpreter_path = "/bin/echo", python_version = "PY3",
                bootstrap_template = None, coverage_files = None, coverage_tool = None, stub_shebang = "",
            ))]
        runtime = rule(_runtime)
        -- BUILD --
        load(":defs.bzl", "runtime")
        runtime(name = "runtime")
        toolchain(name = "toolchain", toolchain = ":runtime", toolchain_type = "@rules_python//python:toolchain_type")
        py_binary(name = "main", srcs = ["main.py"])
        -- main.py --
        "#,
    );
    assert!(ws.ok("run //:main --extra_toolchains=//:toolchain").line().ends_with("/_main/main.py"));
}

const USES_ARRAYS: &str = r#"
    -- requirements.txt --
    cupel-arrays==2.0
    -- headers.BUILD --
    cc_library(name = "headers", hdrs = glob(["site-packages/arrays/**/*.h"]), includes = ["site-packages/arrays/include"])
    -- BUILD --
    load("@pypi//:requirements.bzl", "whl_requirement")
    cc_binary(name = "rank", srcs = ["rank.c"], deps = ["@pypi//cupel_arrays:headers"])
    alias(name = "wheel", actual = whl_requirement("cupel-arrays"))
    -- rank.c --
    #include <arrays.h>
    #include <stdio.h>
    int main(void) { printf("%d\n", RANK); }
"#;

#[test]
fn a_project_adds_targets_to_a_requirement() {
    if missing("python3") {
        return;
    }
    let ws = with_python(
        r#"
        -- MODULE.bazel --
        python = use_extension("@rules_python//python/extensions:python.bzl", "python")
        python.toolchain(python_version = "3.1")
        python.toolchain(python_version = "3.2", is_default = True)
        use_repo(python, "pythons_hub")
        pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
        pip.default(platform = "linux_x86_64", os_name = "linux")
        pip.override(file = "cupel_arrays-2.0-py3-none-any.whl", patches = ["//:fix.patch"])
        pip.whl_mods(hub_name = "mods", whl_name = "arrays", additive_build_content_file = "//:headers.BUILD")
        pip.parse(
            hub_name = "pypi",
            requirements_lock = "//:requirements.txt",
            extra_hub_aliases = {"cupel-arrays": ["headers"]},
            whl_modifications = {"@mods//:arrays.json": "cupel-arrays"},
        )
        pip.parse(hub_name = "locked", uv_lock = "//:uv.lock")
        use_repo(pip, "locked", "mods", "pypi")
        -- uv.lock --
        [[package]]
        name = "cupel-arrays"
        version = "2.0"
        -- hub/BUILD --
        load("@pythons_hub//:interpreters.bzl", "INTERPRETER_LABELS")
        load("@pythons_hub//:versions.bzl", "DEFAULT_PYTHON_VERSION")
        filegroup(name = DEFAULT_PYTHON_VERSION, srcs = [INTERPRETER_LABELS["python_3_1_host"]])
        "#,
    );
    ws.add(USES_ARRAYS);
    ws.sh(r#"mkdir -p "$(python3 -c 'import site; print(site.getusersitepackages())')""#);
    ws.fails(1, "build //:rank").says("pip install 'cupel-arrays==2.0'").says("none-any.whl` is not patched");
    install_arrays(&ws);
    ws.ok("run //:rank").prints("7");
    ws.fails(1, "build //:wheel").says("has no wheel");
    ws.ok("build //hub:3.2 @locked//cupel_arrays");
}

#[test]
fn a_workspace_file_gets_the_same() {
    if missing("python3") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        load("@rules_python//python/pip_install:repositories.bzl", "pip_install_dependencies")
        pip_install_dependencies()
        load("@rules_python//python:repositories.bzl", "python_register_toolchains")
        python_register_toolchains(name = "python", python_version = "3")
        load("@rules_python//python:pip.bzl", "package_annotation", "pip_parse")
        HEADERS = 'cc_library(name = "headers", hdrs = glob(["site-packages/arrays/**"]), strip_include_prefix = "site-packages/arrays/include")'
        pip_parse(
            name = "pypi",
            requirements_lock = "//:requirements.txt",
            annotations = {"cupel-arrays": package_annotation(additive_build_content = HEADERS)},
        )
        -- native/BUILD --
        cc_library(name = "new", srcs = ["uses.c"], deps = ["@rules_python//python/cc:current_py_cc_headers"])
        cc_library(name = "old", srcs = ["uses.c"], deps = ["@python//:python_headers"])
        -- native/uses.c --
        #include <Python.h>
        "#,
    );
    ws.add(USES_ARRAYS);
    install_arrays(&ws);
    ws.ok("run //:rank").prints("7");
    ws.ok("build //native:all");
}

#[test]
fn what_cannot_be_built_loads_and_says_so() {
    let ws = with_python(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_cc", version = "0.1.1")
        use_repo(use_extension("@bazel_tools//tools/sh:sh_configure.bzl", "sh_configure_extension"), "local_config_sh")
        coverage = use_extension("@bazel_tools//tools/test:extensions.bzl", "remote_coverage_tools_extension")
        use_repo(coverage, "remote_coverage_tools")
        register_toolchains("@local_config_sh//:all")
        -- BUILD --
        load("@bazel_tools//tools/jdk:default_java_toolchain.bzl", "default_java_toolchain")
        load("@bazel_tools//tools/jdk:toolchain_utils.bzl", "find_java_runtime_toolchain", "find_java_toolchain")
        load("@bazel_tools//tools/python:srcs_version.bzl", "find_requirements")
        load("@rules_python//python/config_settings:transition.bzl", "py_test")
        load("@rules_python//python/entry_points:py_console_script_binary.bzl", "py_console_script_binary")
        load("@rules_python//python/pip_install:requirements.bzl", "compile_pip_requirements")
        load("@rules_python//python/uv:lock.bzl", "lock")
        load("@rules_python//python:packaging.bzl", "py_package", "py_wheel")
        load("@rules_python//python:pip.bzl", "whl_filegroup")
        load("@rules_python//python:proto.bzl", "py_proto_library")
        load("@rules_python//python:py_cc_link_params_info.bzl", "PyCcLinkParamsInfo")
        load("@rules_python//python:py_executable_info.bzl", "PyExecutableInfo")
        [macro(name = name, deps = [":anything"]) for name, macro in {
            "compile_pip_requirements": compile_pip_requirements,
            "java": default_java_toolchain,
            "lock": lock,
            "py_console_script_binary": py_console_script_binary,
            "py_package": py_package,
            "py_proto_library": py_proto_library,
            "py_wheel": py_wheel,
            "whl_filegroup": whl_filegroup,
        }.items()]
        genrule(
            name = "unused_tools",
            outs = ["unused.txt"],
            cmd = select({"@rules_cc//cc/private/toolchain:msvc": "false", "//conditions:default": "touch $@"}),
            tools = [
                "@bazel_tools//tools/cpp:grep-includes",
                "@bazel_tools//tools/genrule:genrule-setup.sh",
                "@bazel_tools//tools/launcher",
                "@remote_coverage_tools//:lcov_merger",
            ],
        )
        "#,
    );
    ws.ok("build //:unused_tools");
    ws.fails(1, "build -k //:all").says("has no `py_wheel`").says("does not build Java").lacks("has no `lock`");
    ws.fails(1, "build //:py_wheel.dist").says("--override_module=rules_python");
    ws.fails(1, "build //:compile_pip_requirements.update").says("has no `compile_pip_requirements`");
    ws.fails(1, "run @bazel_tools//tools/def_parser").says("cannot run: it works only on Windows");
}

#[test]
fn jni_headers_come_from_java_home_or_beside_javac() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        cc_binary(name = "which", srcs = ["which.c"], deps = ["@bazel_tools//tools/jdk:jni"])
        genrule(name = "copy", srcs = ["@bazel_tools//tools/jdk:jni_md_header-linux"], outs = ["md.h"], cmd = "cp $< $@")
        -- which.c --
        #include <jni.h>
        #include <stdio.h>
        int main(void) { puts(JDK); }
        -- ../outside/one/bin/javac --
        #!/bin/sh
        "#,
    );
    for jdk in ["one", "two"] {
        ws.write(format!("../outside/{jdk}/include/jni.h"), "#include \"jni_md.h\"\n");
        ws.write(format!("../outside/{jdk}/include/linux/jni_md.h"), format!("#define JDK \"{jdk}\"\n"));
    }
    ws.sh(r#"mkdir "$OUTSIDE/bin"; ln -s ../one/bin/javac "$OUTSIDE/bin""#);
    with_own_programs(&ws, "run //:which").ok().prints("one");
    ws.cupel("build //:copy").env("JAVA_HOME", ws.outside().join("two")).ok();
    assert_eq!(ws.read("bazel-bin/md.h"), "#define JDK \"two\"\n");
    ws.cupel("build //:which").env("JAVA_HOME", ws.outside()).fails(1).says("has no `include/jni.h`: install a JDK");
}

#[test]
fn zipper_packs_the_same_archive_each_time_and_unpacks_it() {
    if missing("python3") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def _packed(ctx):
            arguments = ["cC", ctx.outputs.out.path, "bin/tool=" + ctx.file.src.path, "lib/empty="]
            ctx.actions.run(executable = ctx.executable._zipper, arguments = arguments, inputs = [ctx.file.src], outputs = [ctx.outputs.out])
        packed = rule(_packed, attrs = {
            "out": attr.output(),
            "src": attr.label(allow_single_file = True),
            "_zipper": attr.label(default = "@bazel_tools//tools/zip:zipper", allow_single_file = True, executable = True, cfg = "exec"),
        })
        -- BUILD --
        load(":defs.bzl", "packed")
        packed(name = "packed", src = "tool.sh", out = "packed.zip")
        genrule(
            name = "unpacked",
            srcs = ["packed.zip"],
            outs = ["unpacked.txt"],
            tools = ["@bazel_tools//tools/zip:zipper"],
            cmd = """zipper=$(location @bazel_tools//tools/zip:zipper)
                $$zipper xv $< -d out > $@; out/bin/tool >> $@
                touch -d yesterday out/bin/tool; printf 'bin/tool=out/bin/tool\\nlib/empty=\\n' > list
                $$zipper cC again.zip @list; cmp again.zip $<""",
        )
        -- tool.sh --
        #!/bin/sh
        echo ran
        "#,
    );
    ws.ok("build //:unpacked");
    assert_eq!(ws.read("bazel-bin/unpacked.txt"), "f 755 bin/tool\nf 644 lib/empty\nran\n");
}

#[test]
fn a_repository_rule_calls_the_steps_of_a_git_checkout() {
    if missing("git") {
        return;
    }
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        use_repo_rule("//:defs.bzl", "checkout")(name = "dep")
        -- BUILD --
        genrule(name = "copy", srcs = ["@dep//:src/note"], outs = ["note.txt"], cmd = "cp $< $@")
        -- defs.bzl --
        load("@bazel_tools//tools/build_defs/repo:git_worker.bzl", "add_origin", "clean", "fetch", "init", "reset", "update_submodules")
        def _checkout(ctx):
            remote, commit = ctx.getenv("OUTSIDE"), ctx.getenv("COMMIT")
            repo = struct(directory = ctx.path("src"), shallow = "--depth=1", reset_ref = commit, fetch_ref = commit, remote = remote)
            ctx.file("src/stray")
            init(ctx, repo)
            add_origin(ctx, repo, remote)
            for step in [fetch, reset, clean, update_submodules]:
                step(ctx, repo)
            ctx.file("BUILD", "exports_files(['src/note'])" if not ctx.delete("src/stray") else "")
        checkout = repository_rule(_checkout)
        "#,
    );
    let first = ws.sh(r#"cd "$OUTSIDE"; git init -q
        for note in first second; do echo $note > note; git add note; git -c user.name=a -c user.email=a@b commit -qm $note; done
        git rev-parse HEAD~"#);
    ws.cupel("build //:copy").env("COMMIT", first.line()).ok();
    assert_eq!(ws.read("bazel-bin/note.txt"), "first\n");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let remote = format!("http://{}/a", server.local_addr().unwrap());
    let offline = ws.cupel("build //:copy --offline").env("COMMIT", first.line()).env("OUTSIDE", remote);
    offline.fails(1).says("`--offline` forbids the network");
}

#[test]
fn a_toolchain_made_of_lists_of_flags_builds_and_orders_them() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        register_toolchains("//:toolchain")
        -- BUILD --
        load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
        cc_toolchain_config(
            name = "config",
            abi_libc_version = "local", abi_version = "local", compiler = "gcc", cpu = "k8", host_system_name = "local",
            target_libc = "local", target_system_name = "local", toolchain_identifier = "own",
            tool_paths = {tool: "/usr/bin/" + tool for tool in ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]},
            cxx_builtin_include_directories = ["/usr"],
            compile_flags = ["-DALL"],
            cxx_flags = ["-DCXX"],
            conly_flags = ["-DONLY_C"],
            opt_compile_flags = ["-DOPT"],
            unfiltered_compile_flags = ["-DLAST"],
            link_flags = ["-Wl,-z,now"],
            link_libs = ["-lstdc++"],
        )
        filegroup(name = "none")
        cc_toolchain(
            name = "cc", toolchain_config = ":config", all_files = ":none", compiler_files = ":none",
            dwp_files = ":none", linker_files = ":none", objcopy_files = ":none", strip_files = ":none",
        )
        toolchain(name = "toolchain", toolchain = ":cc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
        cc_library(name = "word", srcs = ["word.c"])
        cc_library(name = "always", srcs = ["always.cc"], alwayslink = True)
        cc_binary(name = "main", srcs = ["main.cc"], copts = ["-DUSER"], linkopts = ["-lm"], deps = [":always", ":word"])
        cc_test(name = "dynamic", srcs = ["main.cc"], deps = [":word"])
        -- word.c --
        const char *word(void) { return ONLY_C ? "world" : ""; }
        -- always.cc --
        #include <cstdio>
        int greeted = std::printf("hello ");
        -- main.cc --
        #include <iostream>
        extern "C" const char *word();
        int main() { std::cout << word() << "\n"; }
        "#,
    );
    ws.ok("run //:main").prints("hello world");
    ws.ok("test //:dynamic");
    ws.ok("aquery -c opt //:main --features=treat_warnings_as_errors")
        .matches("(?s)-DALL.*-DOPT.*-DCXX.*-DUSER.*-DLAST.*-Werror")
        .matches(r"(?s)-z,now.*-whole-archive.*libword\.a.*-lm\b.*-lstdc\+\+")
        .lacks("-DONLY_C");
}
