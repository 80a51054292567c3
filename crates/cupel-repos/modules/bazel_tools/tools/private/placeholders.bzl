"""Targets for what Cupel lacks. Their packages load, and whoever needs one learns why it cannot be had."""

_COMMON = ["tags", "target_compatible_with", "testonly", "visibility"]

def _refused(ctx):
    fail(ctx.attr.reason)

placeholder = rule(_refused, attrs = {"reason": attr.string()})

def refused(name, reason, **attrs):
    """Declares a target that is an error when it is built. Of `attrs`, only those that every rule has are kept."""
    placeholder(name = name, reason = reason, **{key: attrs[key] for key in _COMMON if key in attrs})

def _refused_tool(ctx):
    script = ctx.actions.declare_file(ctx.label.name)
    text = "#!/bin/sh\ncat >&2 <<'END'\n%s cannot run: %s\nEND\nexit 1\n" % (ctx.label, ctx.attr.reason)
    ctx.actions.write(script, text, is_executable = True)
    return [DefaultInfo(executable = script)]

refused_tool = rule(
    _refused_tool,
    doc = "A program that fails when it runs, for tools that rules depend on whether or not they use them.",
    attrs = {"reason": attr.string()},
    executable = True,
)

def _fixed_flag(ctx):
    return [config_common.FeatureFlagInfo(value = ctx.attr.value)]

fixed_flag = rule(
    _fixed_flag,
    doc = "A value that `config_setting` can match, and that nobody can set.",
    attrs = {"value": attr.string()},
)
