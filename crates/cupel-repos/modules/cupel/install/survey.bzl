"""What installing must know of every target beneath the named ones, and `CcInfo` does not keep."""

load(":toolchain.bzl", "TOOLCHAINS", "strip")

SurveyInfo = provider(fields = {
    "c_only": "The labels of libraries with no C++ source.",
    "headers": "For each target with headers: its compilation `context`, and whether they are `on_demand`.",
    "stripped": "Pairs of a linked file and its stripped form.",
})

_NOT_CXX = ["c", "s", "S", "asm", "h", "inc"]

def _dependencies(ctx):
    surveys = []
    for name in dir(ctx.rule.attr):
        value = getattr(ctx.rule.attr, name, None)
        items = value if type(value) in ["list", "dict"] else [value]
        surveys += [item[SurveyInfo] for item in items if type(item) == "Target" and SurveyInfo in item]
    return surveys

def _stripped(target, ctx):
    """Made here, where the toolchain is the one that linked the file."""
    made = lambda mnemonic: [action.outputs.to_list()[0] for action in target.actions if action.mnemonic == mnemonic]
    stripped = {file: strip(ctx, file) for file in made("CppLink") if file.extension != "js"}
    stripped |= {file: strip(ctx, file, is_archive = True) for file in made("CppArchive") if file.extension == "lo"}
    for action in target.actions if stripped else []:
        if action.mnemonic == "Symlink":
            for file in action.inputs.to_list():
                if file in stripped:
                    stripped[action.outputs.to_list()[0]] = stripped[file]
    return stripped.items()

def _survey(target, ctx):
    below = _dependencies(ctx)
    headers, c_only = [], []
    if CcInfo in target:
        context = target[CcInfo].compilation_context
        if context.direct_headers or context.direct_textual_headers:
            headers.append(struct(context = context, on_demand = "install-if-included" in ctx.rule.attr.tags))
        sources = getattr(ctx.rule.files, "srcs", [])
        if ctx.rule.kind == "cc_library" and all([file.extension in _NOT_CXX for file in sources]):
            c_only.append(ctx.label)
    return [SurveyInfo(
        c_only = depset(c_only, transitive = [info.c_only for info in below]),
        headers = depset(headers, transitive = [info.headers for info in below]),
        stripped = depset(_stripped(target, ctx) if ctx.attr.strip else [], transitive = [info.stripped for info in below]),
    )]

survey = aspect(
    implementation = _survey,
    attr_aspects = ["*"],
    attrs = {"strip": attr.bool()},
    fragments = ["cpp"],
    provides = [SurveyInfo],
    toolchains = TOOLCHAINS,
)
