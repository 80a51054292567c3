"""The providers of protocol buffers, and what `proto_common` does with them."""

ProtoInfo = provider(doc = "The `.proto` files of a `proto_library` and of all below it.")
ProtoLangToolchainInfo = provider(doc = "How `protoc` makes the code of one language.")

def _import_path(file, info):
    return file.path.removeprefix(info.proto_source_root + "/")

def run_protoc(actions, protoc, info, options, outputs, mnemonic, inputs = depset(), tools = []):
    """Runs `protoc` on the library's own sources. Each of `options` is a list of words or an `Args`."""

    # A file counts as part of the first folder that holds it.
    folders = sorted(info.transitive_proto_path.to_list(), key = len, reverse = True)
    words = ["-I" + folder for folder in folders] + [file.path for file in info.direct_sources]
    arguments = []
    for part in options + [words]:
        arguments += part if type(part) == "list" else [part]
    actions.run(
        arguments = arguments,
        executable = protoc,
        inputs = depset(transitive = [info.transitive_sources, inputs]),
        mnemonic = mnemonic,
        outputs = outputs,
        tools = tools,
        use_default_shell_env = True,
    )

def output_folder(info, generated):
    """Returns the folder from which `generated`, which is made of the library's first source, has its import path."""
    depth = _import_path(info.direct_sources[0], info).count("/") + 1
    return generated.path.rsplit("/", depth)[0]

def _compile(actions, proto_info, proto_lang_toolchain_info, generated_files, plugin_output = None, additional_args = None, additional_tools = [], additional_inputs = depset(), **_how_to_schedule):
    toolchain, options = proto_lang_toolchain_info, []
    if not generated_files:
        return
    if toolchain.plugin:
        options.append(toolchain.plugin_format_flag % toolchain.plugin.executable.path)
    options.append(toolchain.out_replacement_format_flag % (plugin_output or output_folder(proto_info, generated_files[0])))
    options = [options + toolchain.protoc_opts] + ([additional_args] if additional_args else [])
    tools = additional_tools + ([toolchain.plugin] if toolchain.plugin else [])
    run_protoc(actions, toolchain.proto_compiler, proto_info, options, generated_files, toolchain.mnemonic, additional_inputs, tools)

def _declare_generated_files(actions, proto_info, extension, name_mapper = None):
    stems = [(file, file.basename.rpartition(".")[0]) for file in proto_info.direct_sources]
    return [actions.declare_file((name_mapper(stem) if name_mapper else stem) + extension, sibling = file) for file, stem in stems]

def _filter_sources(proto_info, proto_lang_toolchain_info):
    """Returns the sources that need code, and those whose code the runtime holds."""
    provided = ["/" + file.path for file in proto_lang_toolchain_info.provided_proto_sources]
    needed, held = [], []
    for file in proto_info.direct_sources:
        name = "/" + _import_path(file, proto_info)
        is_held = "/" + file.path in provided or name.startswith("/google/protobuf/") and any([path.endswith(name) for path in provided])
        (held if is_held else needed).append(file)
    return needed, held

def _should_generate_code(proto_info, proto_lang_toolchain_info, rule_name, target_label):
    needed, held = _filter_sources(proto_info, proto_lang_toolchain_info)
    if needed and held:
        fail("`%s` cannot use `%s`: the runtime holds the code of only some of its sources" % (rule_name, target_label))
    return bool(needed)

FUNCTIONS = struct(
    ProtoLangToolchainInfo = ProtoLangToolchainInfo,
    compile = _compile,
    declare_generated_files = _declare_generated_files,
    experimental_filter_sources = _filter_sources,
    experimental_should_generate_code = _should_generate_code,
)
