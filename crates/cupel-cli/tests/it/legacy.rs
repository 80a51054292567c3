//! What projects that were written for older releases of Bazel count on.

use crate::common::Workspace;

#[test]
fn set_up_code_has_the_helpers_of_cc_configure() {
    let ws = Workspace::new(
        r#"
        -- WORKSPACE --
        load(":setup.bzl", "setup")
        setup(name = "good")
        setup(name = "unset")
        setup(name = "silent")
        setup(name = "windows")
        -- BUILD --
        -- setup.bzl --
        load("@bazel_tools//tools/cpp:lib_cc_configure.bzl", "escape_string", "execute", "get_env_var", "split_escaped", "which")
        load("@bazel_tools//tools/cpp:windows_cc_configure.bzl", "find_vc_path")
        load("@bazel_tools//tools/osx:xcode_configure.bzl", "run_xcode_locator")
        load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES", "OBJCPP_EXECUTABLE_ACTION_NAME")

        def _setup(ctx):
            ctx.file("BUILD", "filegroup(name = 'x')")
            if ctx.name == "unset":
                get_env_var(ctx, "NOWHERE")
            elif ctx.name == "silent":
                execute(ctx, ["true"])
            elif ctx.name == "windows":
                find_vc_path(ctx)
            print(split_escaped("a%:b::100%%:%%%:c%d", ":"), escape_string("5%"), execute(ctx, ["echo", " hi "]))
            print(get_env_var(ctx, "NOWHERE", "else", False), which(ctx, "no-such-tool", "none"), ACTION_NAMES.objc_archive)

        setup = repository_rule(_setup)
        "#,
    );
    ws.ok("build @good//:x").says(r#"["a:b", "", "100%", "%:c%d"] 5%% hi"#).says("else none objc-archive");
    ws.fails(1, "build @unset//:x").says("`NOWHERE` is not set");
    ws.fails(1, "build @silent//:x").says("printed nothing");
    ws.fails(1, "build @windows//:x").says("`find_vc_path` works only on Windows");
}

#[test]
fn cc_autoconf_takes_a_compiler_of_the_repositorys_own() {
    let ws = Workspace::new(
        r##"
        -- WORKSPACE --
        load(":own.bzl", "own")
        own(name = "own")
        -- own.bzl --
        load("@bazel_tools//tools/cpp:cc_configure.bzl", "cc_autoconf_impl")

        def _own(ctx):
            ctx.file("bin/gcc", '#!/bin/sh\nexec gcc -DANSWER=42 "$@"\n')
            cc_autoconf_impl(ctx, {"gcc": "bin/gcc"})

        own = repository_rule(_own)
        -- BUILD --
        cc_binary(name = "main", srcs = ["main.c"])
        -- main.c --
        int main(void) { return ANSWER - 42; }
        "##,
    );
    ws.ok("run --crosstool_top=@own//:toolchain //:main");
    ws.fails(1, "build //:main").says("ANSWER");
}

#[test]
fn pkg_tar_lays_out_and_merges_archives() {
    let ws = Workspace::new(
        r#"
        -- lib/BUILD --
        load("@bazel_tools//tools/build_defs/pkg:pkg.bzl", "pkg_tar")
        pkg_tar(name = "headers", srcs = ["api/a.h"], package_dir = "include/")
        pkg_tar(name = "whole", srcs = ["api/a.h"], strip_prefix = "/", remap_paths = {"lib/api": "src"}, mode = "0600")
        pkg_tar(
            name = "all",
            extension = "tar.gz",
            srcs = ["tool.sh"],
            deps = [":headers", ":whole"],
            files = {"api/a.h": "copy.h"},
            empty_dirs = ["var"],
            modes = {"var": "0700"},
            owners = {"copy.h": "7.8"},
            symlinks = {"run": "tool.sh"},
        )
        -- lib/api/a.h --
        header
        -- lib/tool.sh --
        #!/bin/sh
        "#,
    );
    ws.ok("build //lib:all");
    ws.sh("tar tvf bazel-bin/lib/all.tar.gz --numeric-owner | awk '{ print $1, $2, $6 $7 $8 }'").prints(
        "drwxr-xr-x 0/0 ./\n-rwxr-xr-x 0/0 ./tool.sh\n-rw-r--r-- 7/8 ./copy.h\ndrwx------ 0/0 ./var/\n\
         drwxr-xr-x 0/0 ./include/\ndrwxr-xr-x 0/0 ./include/api/\n-rw-r--r-- 0/0 ./include/api/a.h\n\
         drwxr-xr-x 0/0 ./src/\n-rw------- 0/0 ./src/a.h\nlrwxrwxrwx 0/0 ./run->tool.sh",
    );
    ws.sh("tar xOf bazel-bin/lib/all.tar.gz ./src/a.h").prints("header");
}

#[test]
fn a_rule_can_write_a_files_digest() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        load("@bazel_tools//tools/build_defs/hash:hash.bzl", "sha256", "tools")
        digest = rule(
            lambda ctx: DefaultInfo(files = depset([sha256(ctx, ctx.file.src)])),
            attrs = tools | {"src": attr.label(allow_single_file = True)},
        )
        -- BUILD --
        load(":defs.bzl", "digest")
        digest(name = "digest", src = "data")
        -- data --
        words
        "#,
    );
    ws.ok("build //:digest");
    assert_eq!(ws.read("bazel-bin/data.sha256"), cupel_base::Digest::of_bytes(b"words\n").to_string());
}

#[test]
fn a_frozen_dict_gives_the_default_for_a_key_that_it_lacks() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        def size(name, sizes = {"big": "large"}):
            return sizes.pop(name, "small")
        -- BUILD --
        load(":defs.bzl", "size")
        filegroup(name = size("other"))
        -- changes/BUILD --
        load("//:defs.bzl", "size")
        size("big")
        "#,
    );
    ws.ok("build //:small");
    ws.fails(1, "build //changes:all").says("frozen");
}

#[test]
fn a_package_with_apples_rules_loads() {
    let ws = Workspace::new(
        r#"
        -- defs.bzl --
        _version = apple_common.dotted_version
        ORDER = [_version("7.3").compare_to(_version(other)) for other in ["7.10", "7.3.0", "7.3beta2"]]
        LEAST = str(_version("12.2"))
        app = rule(lambda ctx: [], attrs = {"deps": attr.label_list(cfg = apple_common.multi_arch_split)})
        bundle = rule(lambda ctx: [], attrs = {"loader": attr.label(
            aspects = [apple_common.objc_proto_aspect],
            providers = [apple_common.AppleExecutableBinary],
        )})
        -- BUILD --
        load(":defs.bzl", "LEAST", "ORDER", "app", "bundle")
        print(LEAST, ORDER)
        filegroup(name = "portable")
        app(name = "app", deps = [":portable"])
        bundle(name = "bundle", loader = ":portable")
        "#,
    );
    ws.ok("build //:portable").says("12.2 [-1, 0, 1]");
    ws.fails(1, "build //:app").says("`apple_common.multi_arch_split` is not supported");
    ws.fails(1, "build //:bundle").says("`apple_common.objc_proto_aspect` is not supported");
}

#[test]
fn python_versions_has_the_rules_for_each_pinned_version() {
    let ws = Workspace::new(
        r#"
        -- MODULE.bazel --
        bazel_dep(name = "rules_python", version = "1.0.0")
        python = use_extension("@rules_python//python/extensions:python.bzl", "python")
        python.toolchain(python_version = "3.12")
        use_repo(python, "python_versions")
        -- BUILD --
        load("@python_versions//3.12:defs.bzl", "py_binary")
        py_binary(name = "tool", srcs = ["tool.py"])
        -- tool.py --
        print("ran")
        "#,
    );
    ws.ok("run //:tool").prints("ran");
}

#[test]
fn constraints_have_their_old_names() {
    let ws = Workspace::new(
        r#"
        -- BUILD --
        platform(name = "board", constraint_values = ["@bazel_tools//platforms:s390x", "@bazel_tools//platforms:linux"])
        filegroup(name = "big_endian", target_compatible_with = ["@@platforms//cpu:s390x"])
        "#,
    );
    ws.ok("build --nobuild @bazel_tools//platforms:all");
    ws.ok("build --platforms=//:board //:big_endian");
}
