//! The built-in functions that are no rules, each with its head and what it does.

pub(crate) type Entry = (&'static str, &'static str);

#[rustfmt::skip]
pub(crate) const EVERYWHERE: &[Entry] = &[
    ("load(label, *names)", "Takes names from a `.bzl` file."),
    ("select(x, no_match_error = \"\")", "A value that depends on the configuration. The keys of `x` are conditions."),
    ("depset(direct = None, order = \"default\", transitive = None)", "A set that is cheap to join with others."),
    ("fail(*args)", "Ends evaluation with an error."),
    ("print(*args, sep = \" \")", "Shows a message while the file is evaluated."),
];

/// In a `.bzl` file they are members of `native`.
#[rustfmt::skip]
pub(crate) const BUILD: &[Entry] = &[
    ("glob(include, exclude = [], exclude_directories = 1, allow_empty = True)", "The package's source files that match. `**` stands for any folders."),
    ("package(default_visibility = [], default_testonly = False, default_deprecation = \"\", features = [])", "Sets defaults for the package's targets."),
    ("package_group(name, packages = [], includes = [])", "Names some packages, for `visibility`."),
    ("exports_files(srcs, visibility = None)", "Lets other packages name these source files."),
    ("subpackages(include, exclude = [], allow_empty = False)", "The packages directly below this one that match."),
    ("package_name()", "The path of the package that is being loaded."),
];

#[rustfmt::skip]
pub(crate) const BZL: &[Entry] = &[
    ("rule(implementation, attrs = {}, executable = False, test = False, toolchains = [], fragments = [], provides = [], cfg = None, build_setting = None, doc = None)", "Defines a kind of target."),
    ("macro(implementation, attrs = {}, inherit_attrs = None, finalizer = False, doc = None)", "Defines a symbolic macro."),
    ("aspect(implementation, attr_aspects = [], attrs = {}, required_providers = [], provides = [], requires = [], toolchains = [], doc = None)", "Defines work that follows the dependencies of targets."),
    ("provider(doc = None, fields = None, init = None)", "Defines a kind of data that targets hand to their dependents."),
    ("transition(implementation, inputs, outputs)", "Defines a change of configuration."),
    ("repository_rule(implementation, attrs = {}, local = False, environ = [], configure = False, doc = None)", "Defines a way to make a repository."),
    ("module_extension(implementation, tag_classes = {}, environ = [], doc = None)", "Defines code that makes repositories from the tags of modules."),
    ("struct(**fields)", "A value with named fields that cannot change."),
    ("Label(input)", "The label that a text means in this file."),
    ("DefaultInfo(files = None, runfiles = None, executable = None)", "A target's outputs, and what it needs to run."),
    ("OutputGroupInfo(**groups)", "Further sets of outputs, for `--output_groups`."),
    ("CcInfo(compilation_context = None, linking_context = None)", "What C and C++ targets need of a dependency."),
];

#[rustfmt::skip]
pub(crate) const ATTR: &[Entry] = &[
    ("label(default = None, mandatory = False, allow_files = None, allow_single_file = None, executable = False, cfg = None, providers = [], aspects = [], doc = None)", "One dependency."),
    ("label_list(default = [], mandatory = False, allow_empty = True, allow_files = None, cfg = None, providers = [], aspects = [], doc = None)", "A list of dependencies."),
    ("string(default = \"\", mandatory = False, values = [], doc = None)", "A string."),
    ("string_list(default = [], mandatory = False, allow_empty = True, doc = None)", "A list of strings."),
    ("string_dict(default = {}, mandatory = False, allow_empty = True, doc = None)", "A dict of strings."),
    ("bool(default = False, mandatory = False, doc = None)", "A bool."),
    ("int(default = 0, mandatory = False, values = [], doc = None)", "An int."),
    ("output(mandatory = False, doc = None)", "A file that the target makes."),
    ("output_list(mandatory = False, allow_empty = True, doc = None)", "Files that the target makes."),
];

#[rustfmt::skip]
pub(crate) const ACTIONS: &[Entry] = &[
    ("declare_file(filename, sibling = None)", "An output file, which an action of this target must make."),
    ("declare_directory(filename, sibling = None)", "An output folder, which an action of this target must fill."),
    ("args()", "A command line that is spelt out only when it runs."),
    ("run(outputs, inputs = [], executable = None, arguments = [], tools = [], mnemonic = None, progress_message = None, env = None)", "An action that starts a program."),
    ("run_shell(outputs, inputs = [], command = None, arguments = [], tools = [], mnemonic = None, progress_message = None, env = None)", "An action that runs a Bash command."),
    ("write(output, content, is_executable = False)", "An action that writes a text to a file."),
    ("expand_template(template, output, substitutions = {}, is_executable = False)", "An action that copies a file and replaces texts in it."),
    ("symlink(output, target_file = None, target_path = None, is_executable = False)", "An action that makes a link."),
];
