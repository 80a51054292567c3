"""The targets of a repository that holds the host's Python."""

load("@bazel_tools//tools/private:placeholders.bzl", "fixed_flag", "refused")
load("//python:py_runtime_pair.bzl", "py_runtime_pair")

def host_targets(executable, freethreaded, includes, library, static_linkopts, version):
    """Declares them, over the links that the repository rule made."""
    minor = version.rpartition(".")[0]
    fixed_flag(name = "minor_version", value = minor)
    fixed_flag(name = "freethreaded", value = "yes" if freethreaded else "no")

    native.exports_files(["python"])
    native.alias(name = "python3", actual = ":python")
    native.filegroup(name = "files", srcs = ["python"])
    native.py_runtime(name = "py3_runtime", interpreter_path = executable)
    py_runtime_pair(name = "python_runtimes", py3_runtime = ":py3_runtime")

    # Most rules take an interpreter only as a file.
    native.py_runtime(name = "file_runtime", files = ["python"], interpreter = "python")
    py_runtime_pair(name = "file_runtimes", py3_runtime = ":file_runtime")
    native.alias(name = "optional_runtimes", actual = ":file_runtimes")

    lacks = "the host's Python (`%s`) lacks %%s: install the package `python%s-dev` or `python3-devel`" % (executable.replace("%", "%%"), minor)
    native.filegroup(name = "includes", srcs = native.glob(["include/**/*.h", "platinclude/**/*.h"], allow_empty = True))
    if includes:
        native.cc_library(name = "python_headers", hdrs = [":includes"], includes = includes)
    else:
        refused("python_headers", lacks % "`Python.h`")
    if library:
        is_static = library.endswith(".a")

        # Extension modules that an embedded interpreter loads need all of its symbols.
        native.cc_import(
            name = "library",
            alwayslink = is_static,
            shared_library = None if is_static else library,
            static_library = library if is_static else None,
        )
        native.cc_library(name = "libpython", linkopts = static_linkopts if is_static else [], deps = [":library", ":python_headers"])
    else:
        refused("libpython", lacks % "`libpython`")

def absent_targets(reason):
    """The same names, where there is no Python."""
    for name in ["file_runtimes", "freethreaded", "libpython", "minor_version", "python_headers"]:
        refused(name, reason)

    # Not an error, since `current_py_toolchain` depends on it even where another toolchain is registered.
    py_runtime_pair(name = "optional_runtimes")
