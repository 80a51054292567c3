"""A test that passes when its targets can be built."""

def _implementation(ctx):
    # The outputs are inputs of an action rather than runfiles, where their paths could clash.
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.run_shell(
        inputs = depset(transitive = [target[DefaultInfo].files for target in ctx.attr.targets]),
        outputs = [script],
        command = """echo '#!/bin/sh' > "$1" && chmod +x "$1" """,
        arguments = [script.path],
        mnemonic = "BuildTest",
        use_default_shell_env = True,
    )
    return [DefaultInfo(executable = script)]

_build_test = rule(
    _implementation,
    attrs = {"targets": attr.label_list(allow_empty = False, allow_files = True)},
    test = True,
)

def build_test(name, targets, **kwargs):
    _build_test(name = name, targets = targets, **dict({"size": "small"}, **kwargs))
