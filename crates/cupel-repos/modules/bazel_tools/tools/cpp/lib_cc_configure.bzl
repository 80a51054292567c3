"""Helpers for repository rules that set up a toolchain."""

_CPUS = {
    "aarch64": ["aarch64"],
    "arm": ["arm", "armv7l"],
    "k8": ["amd64", "x86_64", "x64"],
    "mips64": ["mips64"],
    "ppc": ["power", "ppc", "ppc64", "ppc64le"],
    "riscv64": ["riscv64"],
    "s390x": ["s390x"],
}

def resolve_labels(repository_ctx, labels):
    """Maps each label, given as a string, to its path."""
    return {label: repository_ctx.path(Label(label)) for label in labels}

def escape_string(arg):
    """Doubles each `%`, which would start a variable in a toolchain's flag."""
    return None if arg == None else str(arg).replace("%", "%%")

def split_escaped(string, delimiter):
    """Splits at each `delimiter`. A `%` before the delimiter, or before another `%`, makes that plain text."""
    if not delimiter or "%" in delimiter:
        fail("the delimiter must not be empty or hold a `%`")
    if not string:
        return []
    parts = [""]
    for index, stretch in enumerate(string.split("%%")):
        parts[-1] += "%" if index else ""
        pieces = stretch.split(delimiter)
        parts[-1] += pieces[0]
        for before, piece in zip(pieces, pieces[1:]):
            if before.endswith("%"):
                parts[-1] = parts[-1][:-1] + delimiter + piece
            else:
                parts.append(piece)
    return parts

def auto_configure_fail(msg):
    fail("cannot set up the toolchain: %s" % msg)

def auto_configure_warning(msg):
    print("while setting up the toolchain: %s" % msg)

def is_cc_configure_debug(repository_ctx):
    return repository_ctx.getenv("CC_CONFIGURE_DEBUG") == "1"

def auto_configure_warning_maybe(repository_ctx, msg):
    """Warns only under `CC_CONFIGURE_DEBUG=1`."""
    if is_cc_configure_debug(repository_ctx):
        auto_configure_warning(msg)

def get_env_var(repository_ctx, name, default = None, enable_warning = True):
    """The variable's value, else `default`. Without either, it fails."""
    value = repository_ctx.getenv(name)
    if value != None:
        return value
    if default == None:
        auto_configure_fail("the variable `%s` is not set" % name)
    if enable_warning:
        auto_configure_warning("the variable `%s` is not set, so it counts as `%s`" % (name, default))
    return default

def which(repository_ctx, cmd, default = None):
    """The path of a program on PATH, else `default`."""
    program = repository_ctx.which(cmd)
    return str(program) if program else default

def which_cmd(repository_ctx, cmd, default = None):
    """As `which`, but it warns of using `default`, and fails without one."""
    program = which(repository_ctx, cmd)
    if program:
        return program
    if default == None:
        auto_configure_fail("there is no `%s` on PATH" % cmd)
    auto_configure_warning("there is no `%s` on PATH, so `%s` is used" % (cmd, default))
    return default

def execute(repository_ctx, command, environment = None, expect_failure = False, expect_empty_output = False):
    """Returns what the command prints, stripped. It fails unless the status and the output are as expected."""
    result = repository_ctx.execute(command, environment = environment or {})
    output = result.stdout.strip()
    if expect_failure == (result.return_code == 0):
        auto_configure_fail("%s ended with status %d:\n%s" % (command, result.return_code, result.stderr))
    if expect_empty_output == bool(output):
        auto_configure_fail("%s printed %s:\n%s" % (command, repr(output) if output else "nothing", result.stderr))
    return output

def get_cpu_value(repository_ctx):
    """This machine's processor, as `--cpu` spells it."""
    names = [cpu for cpu, spellings in _CPUS.items() if repository_ctx.os.arch in spellings]
    return names[0] if names else "piii"

def build_flags(flags):
    """The flags as lines of a CROSSTOOL file."""
    return "\n".join([" " * 8 + "flag: '%s'" % flag for flag in flags])

def get_starlark_list(values):
    """The strings as the inside of a list in a BUILD file."""
    return ",\n    ".join(['"%s"' % value for value in values or []])

def write_builtin_include_directory_paths(repository_ctx, cc, directories, file_suffix = ""):
    """Lists the compiler's include folders in a file, for compiles to depend on."""
    is_ignored = repository_ctx.getenv("BAZEL_IGNORE_SYSTEM_HEADERS_VERSIONS") == "1"
    lines = [] if is_ignored else ["The include folders of %s:" % cc] + directories
    repository_ctx.file("builtin_include_directory_paths" + file_suffix, "".join([line + "\n" for line in lines]))
