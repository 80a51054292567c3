"""A test that passes when its targets can be analysed. Nothing of them is built."""

def _analysis_test(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\n", is_executable = True)
    return [DefaultInfo(executable = script)]

analysis_test = rule(
    _analysis_test,
    attrs = {"targets": attr.label_list(mandatory = True)},
    test = True,
)
