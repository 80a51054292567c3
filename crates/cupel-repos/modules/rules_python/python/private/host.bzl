"""What repository rules and extensions can learn about the host's Python."""

_PROBE = "import json, sys; print(json.dumps([sys.executable, '%d.%d.%d' % sys.version_info[:3], sys.path]))"

def host_python(ctx):
    """Returns the `executable`, `version` and import `folders` of the `python3` in PATH."""
    program = ctx.which("python3")
    if not program:
        fail("there is no `python3` in PATH: install Python 3")
    result = ctx.execute([program, "-E", "-c", _PROBE])
    if result.return_code != 0:
        fail("`%s` does not run:\n%s" % (program, result.stderr))
    executable, version, folders = json.decode(result.stdout)
    return struct(executable = executable, folders = [folder for folder in folders if folder], version = version)

def warn_of_other_versions(ctx, pinned):
    """Prints one warning if the host's Python is none of the `pinned` versions."""
    if not pinned or not ctx.which("python3"):
        return
    version = host_python(ctx).version
    if not any([(version + ".").startswith(pin + ".") for pin in pinned]):
        print("this project asks for Python %s, and runs on the host's Python %s" % (" or ".join(pinned), version))

def _versioned_rules():
    """The text of a `defs.bzl` whose rules are tied to one version."""
    return "".join([
        'load("%s", _py_binary = "py_binary", _py_test = "py_test")\n' % Label("//python:defs.bzl"),
        'load("%s", _compile_pip_requirements = "compile_pip_requirements")\n' % Label("//python:pip.bzl"),
        "compile_pip_requirements = _compile_pip_requirements\n",
        "py_binary = _py_binary\n",
        "py_test = _py_test\n",
    ])

def _interpreter_repository(ctx):
    warn_of_other_versions(ctx, [ctx.attr.pinned] if ctx.attr.pinned else [])
    python = host_python(ctx)
    ctx.symlink(python.executable, "python")
    ctx.file("defs.bzl", _versioned_rules() + 'interpreter = Label("//:python")\n')
    ctx.file("BUILD", """\
load("{pair}", "py_runtime_pair")

package(default_visibility = ["//visibility:public"])

exports_files(["python"])

alias(name = "python3", actual = ":python")

py_runtime(name = "py3_runtime", interpreter_path = {executable})

py_runtime_pair(name = "python_runtimes", py3_runtime = ":py3_runtime")
""".format(executable = repr(python.executable), pair = Label("//python:py_runtime_pair.bzl")))

interpreter_repository = repository_rule(
    _interpreter_repository,
    doc = "Stands for a downloaded interpreter.",
    attrs = {"pinned": attr.string()},
)

def _versions_repository(ctx):
    ctx.file("BUILD")
    for version in ctx.attr.versions:
        ctx.file(version + "/BUILD")
        ctx.file(version + "/defs.bzl", _versioned_rules())

versions_repository = repository_rule(
    _versions_repository,
    doc = "Has the rules for each version in `//VERSION:defs.bzl`.",
    attrs = {"versions": attr.string_list()},
)
