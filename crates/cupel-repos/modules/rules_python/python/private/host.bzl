"""What repository rules and extensions can learn about the host's Python, and the repositories that hold it."""

def _probe(ctx, name):
    """Returns what `probe.py` prints, or else why it could not."""
    program = ctx.path(name) if "/" in name else ctx.which(name)
    if not program:
        return None, "there is no `%s` in PATH: install Python 3" % name

    # As text, so that the script's folder is not on the import path.
    result = ctx.execute([program, "-E", "-c", ctx.read(Label(":probe.py"))])
    if result.return_code != 0:
        return None, "`%s` does not run:\n%s" % (program, result.stderr)
    return struct(**json.decode(result.stdout)), None

def host_python(ctx):
    """Returns the `executable`, `version`, import `folders` and more of the `python3` in PATH."""
    python, problem = _probe(ctx, "python3")
    return python or fail(problem)

def warn_of_other_versions(ctx, pinned):
    """Prints one warning if the host's Python is none of the `pinned` versions."""
    if not pinned or not ctx.which("python3"):
        return
    version = host_python(ctx).version
    if not any([(version + ".").startswith(pin + ".") for pin in pinned]):
        print("this project asks for Python %s, and runs on the host's Python %s" % (" or ".join(pinned), version))

def versioned_rules():
    """The text of a `defs.bzl` whose rules are tied to one version."""
    return "".join([
        'load("%s", _py_binary = "py_binary", _py_test = "py_test")\n' % Label("//python:defs.bzl"),
        'load("%s", _compile_pip_requirements = "compile_pip_requirements")\n' % Label("//python:pip.bzl"),
        "compile_pip_requirements = _compile_pip_requirements\n",
        "py_binary = _py_binary\n",
        "py_test = _py_test\n",
    ])

def _link_interpreter(ctx, python):
    ctx.watch(python.executable)
    if python.is_virtual:
        # Started through a link, it would not find its environment.
        ctx.file("python", "#!/bin/sh\nexec '%s' \"$@\"\n" % python.executable.replace("'", "'\\''"))
    else:
        ctx.symlink(python.executable, "python")

def _link_headers(ctx, python):
    """Returns the folders to search, or none if the headers are not installed."""
    include = ctx.path(python.include)
    if not include.get_child("Python.h").exists:
        return []
    links = {"include/" + include.basename: include}

    # `pyconfig.h` may be apart from the rest, or lead to a file for each processor, as in Debian.
    for link, folder in [
        ("platinclude", ctx.path(python.platinclude)),
        ("include/%s/%s" % (python.multiarch, include.basename), include.dirname.get_child(python.multiarch, include.basename)),
    ]:
        if str(folder) != str(include) and folder.get_child("pyconfig.h").exists:
            links[link] = folder
    for link, folder in links.items():
        ctx.symlink(folder, link)
    return ["include", "include/" + include.basename] + (["platinclude"] if "platinclude" in links else [])

def _link_library(ctx, python):
    for library in [ctx.path(library) for library in python.libraries]:
        if library.exists and not library.is_dir:
            ctx.symlink(library, "lib/" + library.basename)
            return "lib/" + library.basename
    return None

def fill_interpreter_repository(ctx, program, required):
    """Unless it is `required`, a `program` that does not run is an error only of the targets that need it."""
    python, problem = _probe(ctx, program)
    if python:
        _link_interpreter(ctx, python)
        call = "host_targets(**%r)" % dict(
            executable = python.executable,
            freethreaded = python.freethreaded,
            includes = _link_headers(ctx, python),
            library = _link_library(ctx, python),
            static_linkopts = python.static_linkopts,
            version = python.version,
        )
    elif required:
        fail(problem)
    else:
        call = "absent_targets(%r)" % problem
    ctx.file("defs.bzl", versioned_rules() + 'interpreter = Label("//:python")\n')
    ctx.file("BUILD", """\
load("%s", "absent_targets", "host_targets")

package(default_visibility = ["//visibility:public"])

%s
""" % (Label(":host_targets.bzl"), call))

def _interpreter_repository(ctx):
    warn_of_other_versions(ctx, [ctx.attr.pinned] if ctx.attr.pinned else [])
    fill_interpreter_repository(ctx, "python3", required = True)

interpreter_repository = repository_rule(
    _interpreter_repository,
    doc = "Stands for a downloaded interpreter.",
    attrs = {"pinned": attr.string()},
    local = True,
)

def _files_repository(ctx):
    for path, text in ({"BUILD": 'exports_files(glob(["*"]))\n'} | ctx.attr.files).items():
        ctx.file(path, text, executable = False)

files_repository = repository_rule(
    _files_repository,
    doc = "Holds the given texts, by their paths.",
    attrs = {"files": attr.string_dict()},
)
