"""Makes a binary or a test of a program that already exists."""

def _implementation(ctx):
    program = ctx.actions.declare_file(ctx.attr.out or ctx.label.name + ".exe")
    ctx.actions.symlink(output = program, target_file = ctx.executable.src, is_executable = True)
    inherited = [target[DefaultInfo].default_runfiles for target in ctx.attr.data + [ctx.attr.src]]
    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    return [
        DefaultInfo(
            executable = program,
            files = depset([program]),
            runfiles = ctx.runfiles(ctx.files.data).merge_all(inherited),
        ),
        RunEnvironmentInfo(environment = env, inherited_environment = getattr(ctx.attr, "env_inherit", [])),
    ]

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "env": attr.string_dict(),
    "out": attr.string(),
    "src": attr.label(allow_files = True, cfg = "target", executable = True, mandatory = True),
}

native_binary = rule(_implementation, attrs = _ATTRS, executable = True)
native_test = rule(_implementation, attrs = dict(_ATTRS, env_inherit = attr.string_list()), test = True)
