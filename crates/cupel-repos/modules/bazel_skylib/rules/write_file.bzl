"""Writes lines of text to a file."""

def _implementation(ctx):
    out, executable = ctx.outputs.out, ctx.attr.is_executable
    separator = "\r\n" if ctx.attr.newline == "windows" else "\n"
    ctx.actions.write(out, separator.join(ctx.attr.content), is_executable = executable)
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out]), executable = out if executable else None)]

_ATTRS = {
    "content": attr.string_list(),
    "is_executable": attr.bool(),
    "newline": attr.string(values = ["auto", "unix", "windows"]),
    "out": attr.output(mandatory = True),
}

_write_file = rule(_implementation, attrs = _ATTRS)
_write_program = rule(_implementation, attrs = _ATTRS, executable = True)

def write_file(name, out, content = [], is_executable = False, newline = "auto", **kwargs):
    write = _write_program if is_executable else _write_file
    write(name = name, out = out, content = content, is_executable = is_executable, newline = newline, **kwargs)
