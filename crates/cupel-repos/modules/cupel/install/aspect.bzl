"""The aspect behind `cupel install`. For each named target it builds what is to be copied, and a manifest of it."""

load(":library.bzl", "is_loaded", "library", "shared_file", "shared_place")
load(":survey.bzl", "SurveyInfo", "survey")
load(":toolchain.bzl", "TOOLCHAINS", "output_name")

def _install(target, ctx):
    surveyed, program = target[SurveyInfo], target.files_to_run
    is_program = program.executable != None and program.runfiles_manifest != None and not shared_file(target, ctx)
    found = None if is_program else library(target, ctx, surveyed)
    files, shared, data, others = {}, [], [], []
    if is_program:
        others = target.default_runfiles.files.to_list()
        files = {file: "bin/" + file.basename for file in target.files.to_list() if file.extension == "wasm" and file != program.executable}
        shared = [file for file in others if is_loaded(file) and file.extension == "dll"]
    elif found:
        files, shared, others = found.files, found.shared, found.headers
    else:
        data = target.files.to_list()

    needed = {file: None for file in files.keys() + shared + data + others}
    stripped = {file: form for file, form in surveyed.stripped.to_list() if file in needed}
    in_repository = lambda file: file.short_path.split("/", 2)[2] if file.short_path.startswith("../") else file.short_path

    # The name tells Cupel, before anything is built, whether a wildcard takes this target.
    is_product = (is_program or found) and not ctx.rule.attr.testonly
    manifest = ctx.actions.declare_file(output_name(ctx, "product.json" if is_product else "other.json"))
    ctx.actions.write(manifest, json.encode({
        "is_program": is_program,
        "files": [(file.path, place) for file, place in files.items()],
        "shared": [(file.path, shared_place(file)) for file in shared],
        "data": [(file.path, in_repository(file)) for file in data],
        "stripped": [(file.path, form.path) for file, form in stripped.items()],
        "library": found.description if found else None,
    }))
    return [OutputGroupInfo(cupel_install = depset([manifest]), _cupel_install = depset(needed.keys() + stripped.values()))]

install = aspect(
    implementation = _install,
    attrs = {"private_headers": attr.string(values = ["never", "included"]), "strip": attr.bool()},
    fragments = ["cpp"],
    requires = [survey],
    toolchains = TOOLCHAINS,
)
