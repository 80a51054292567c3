"""Runs a program as a build step, with no shell in between."""

def _run_binary(ctx):
    tool = [ctx.attr.tool]
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = [ctx.expand_location(argument, tool) for argument in ctx.attr.args],
        env = {name: ctx.expand_location(value, tool) for name, value in ctx.attr.env.items()},
        inputs = ctx.files.srcs,
        outputs = ctx.outputs.outs,
        mnemonic = "RunBinary",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset(ctx.outputs.outs), runfiles = ctx.runfiles(ctx.outputs.outs))]

run_binary = rule(
    _run_binary,
    attrs = {
        "args": attr.string_list(),
        "env": attr.string_dict(),
        "outs": attr.output_list(mandatory = True),
        "srcs": attr.label_list(allow_files = True),
        "tool": attr.label(allow_files = True, cfg = "exec", executable = True, mandatory = True),
    },
)
