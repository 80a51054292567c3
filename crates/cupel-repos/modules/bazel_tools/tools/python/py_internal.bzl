"""The global `py_internal`: what the real `rules_python` asks of Bazel."""

def _copy(ctx, read_from, write_to):
    ctx.actions.run_shell(arguments = [read_from.path, write_to.path], command = 'cp "$1" "$2"', inputs = [read_from], outputs = [write_to])

def _create_repo_mapping_manifest(ctx, runfiles, output):
    ctx.actions.run_shell(command = "echo 'Cupel does not make zipped Python programs' >&2; exit 1", outputs = [output])

def _declare_constant_metadata_file(ctx, name, root):
    return ctx.actions.declare_file(name)

def _expand(ctx, attribute_name, expression, targets):
    return ctx.expand_make_variables(attribute_name, ctx.expand_location(expression, targets, short_paths = True), {})

def _folder_in_runfiles(label):
    return "/".join([part for part in ["../" + label.repo_name if label.repo_name else "", label.package] if part])

def _same_runfiles(ctx, runfiles):
    return runfiles

def _with_init_files(ctx, runfiles):
    """Adds an empty `__init__.py` to each folder above a module that lacks one."""
    paths = {file.short_path[3:] if file.short_path.startswith("../") else "_main/" + file.short_path: None for file in runfiles.files.to_list()}
    empty, links = ctx.actions.declare_file(ctx.label.name + ".empty_init.py"), {}
    ctx.actions.write(empty, "")
    for parts in [path.split("/") for path in paths if path.endswith((".py", ".pyc", ".so"))]:
        for folder in ["/".join(parts[:length]) for length in range(1, len(parts))]:
            if folder != "_main" and folder + "/__init__.py" not in paths and folder + "/__init__.pyc" not in paths:
                links[folder + "/__init__.py"] = empty
    return runfiles.merge(ctx.runfiles(root_symlinks = links))

py_internal = struct(
    PackageSpecificationInfo = PackageSpecificationInfo,
    copy_without_caching = _copy,
    create_repo_mapping_manifest = _create_repo_mapping_manifest,
    declare_constant_metadata_file = _declare_constant_metadata_file,
    expand_location_and_make_variables = _expand,
    get_label_repo_runfiles_path = _folder_in_runfiles,
    get_legacy_external_runfiles = lambda ctx: False,
    is_bzlmod_enabled = lambda ctx: True,
    is_singleton_depset = lambda files: len(files.to_list()) == 1,
    is_tool_configuration = lambda ctx: ctx.configuration.is_tool_configuration(),
    make_runfiles_respect_legacy_external_runfiles = _same_runfiles,
    merge_runfiles_with_generated_inits_empty_files_supplier = _with_init_files,
    runfiles_enabled = lambda ctx: True,
    stamp_binaries = lambda ctx: ctx.configuration.stamp_binaries(),
)
