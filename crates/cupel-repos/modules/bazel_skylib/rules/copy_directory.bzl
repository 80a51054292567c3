"""Copies a source or generated directory."""

def copy_directory_action(ctx, src, dst, is_windows = False):
    """Registers the action that copies `src` to the declared directory `dst`, following links."""
    if is_windows:
        fail("actions cannot run on Windows")
    if not dst.is_directory:
        fail("`%s` must come from `declare_directory`" % dst.short_path)
    ctx.actions.run_shell(
        inputs = [src],
        outputs = [dst],
        command = 'mkdir -p "$2" && cp -RL "$1/." "$2" && chmod -R u+w "$2"',
        arguments = [src.path, dst.path],
        mnemonic = "CopyDirectory",
        progress_message = "Copying directory %{input}",
        use_default_shell_env = True,
    )

def _implementation(ctx):
    copy = ctx.actions.declare_directory(ctx.attr.out)
    copy_directory_action(ctx, ctx.file.src, copy)
    return [DefaultInfo(files = depset([copy]), runfiles = ctx.runfiles([copy]))]

_copy_directory = rule(
    _implementation,
    attrs = {
        "out": attr.string(mandatory = True),
        "src": attr.label(allow_single_file = True, mandatory = True),
    },
)

def copy_directory(name, src, out, **kwargs):
    _copy_directory(name = name, src = src, out = out, **kwargs)
