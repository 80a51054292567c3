"""Writes a copy of a template with each key of `substitutions` replaced."""

def _expand_template(ctx):
    ctx.actions.expand_template(
        output = ctx.outputs.out,
        substitutions = ctx.attr.substitutions,
        template = ctx.file.template,
    )

expand_template = rule(
    _expand_template,
    attrs = {
        "out": attr.output(mandatory = True),
        "substitutions": attr.string_dict(mandatory = True),
        "template": attr.label(allow_single_file = True, mandatory = True),
    },
)
