"""Copies a file."""

def _implementation(ctx):
    src, out, executable = ctx.file.src, ctx.outputs.out, ctx.attr.is_executable
    if ctx.attr.allow_symlink:
        ctx.actions.symlink(output = out, target_file = src, is_executable = executable)
    else:
        ctx.actions.run_shell(
            inputs = [src],
            outputs = [out],
            command = 'cp -fL "$1" "$2"' + (' && chmod +x "$2"' if executable else ""),
            arguments = [src.path, out.path],
            mnemonic = "CopyFile",
            progress_message = "Copying %{input}",
            use_default_shell_env = True,
        )
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out]), executable = out if executable else None)]

_ATTRS = {
    "allow_symlink": attr.bool(),
    "is_executable": attr.bool(),
    "out": attr.output(mandatory = True),
    "src": attr.label(allow_single_file = True, mandatory = True),
}

_copy_file = rule(_implementation, attrs = _ATTRS)
_copy_program = rule(_implementation, attrs = _ATTRS, executable = True)

def copy_file(name, src, out, is_executable = False, allow_symlink = False, **kwargs):
    copy = _copy_program if is_executable else _copy_file
    copy(name = name, src = src, out = out, is_executable = is_executable, allow_symlink = allow_symlink, **kwargs)
