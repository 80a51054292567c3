"""The parts of a C++ toolchain's description, for `cc_common.create_cc_toolchain_config_info`."""

# For each kind of parameter: the types that it takes, whether it may be empty, and its name in errors.
_BOOL = (["bool"], True, "a bool")
_FILLED = (["list", "tuple"], False, "a list that is not empty")
_LIST = (["list", "tuple"], True, "a list")
_NAME = (["string"], False, "a string that is not empty")
_OPTIONAL = (["string", "NoneType"], True, "a string or None")
_TEXT = (["string"], True, "a string")

def _checked(parameter, value, kind):
    types, may_be_empty, wanted = kind
    if type(value) not in types or not (value or may_be_empty):
        fail("`%s` must be %s, not %r" % (parameter, wanted, value))
    return value

EnvEntryInfo = provider(fields = ["key", "value", "expand_if_available", "type_name"])

def env_entry(key, value, expand_if_available = None):
    """An environment variable; `value` may hold `%{variable}`s."""
    return EnvEntryInfo(
        key = _checked("key", key, _NAME),
        value = _checked("value", value, _TEXT),
        expand_if_available = _checked("expand_if_available", expand_if_available, _OPTIONAL),
        type_name = "env_entry",
    )

VariableWithValueInfo = provider(fields = ["name", "value", "type_name"])

def variable_with_value(name, value):
    """The condition of `expand_if_equal`."""
    return VariableWithValueInfo(
        name = _checked("name", name, _NAME),
        value = _checked("value", value, _NAME),
        type_name = "variable_with_value",
    )

MakeVariableInfo = provider(fields = ["name", "value", "type_name"])

def make_variable(name, value):
    """A Make variable that the toolchain defines."""
    return MakeVariableInfo(
        name = _checked("name", name, _NAME),
        value = _checked("value", value, _NAME),
        type_name = "make_variable",
    )

FeatureSetInfo = provider(fields = ["features", "type_name"])

def feature_set(features = []):
    """Features that must all be on, for `requires`."""
    return FeatureSetInfo(
        features = _checked("features", features, _LIST),
        type_name = "feature_set",
    )

WithFeatureSetInfo = provider(fields = ["features", "not_features", "type_name"])

def with_feature_set(features = [], not_features = []):
    """Features that must be on, and features that must be off."""
    return WithFeatureSetInfo(
        features = _checked("features", features, _LIST),
        not_features = _checked("not_features", not_features, _LIST),
        type_name = "with_feature_set",
    )

EnvSetInfo = provider(fields = ["actions", "env_entries", "with_features", "type_name"])

def env_set(actions, env_entries = [], with_features = []):
    """Environment variables for some actions."""
    return EnvSetInfo(
        actions = _checked("actions", actions, _FILLED),
        env_entries = _checked("env_entries", env_entries, _LIST),
        with_features = _checked("with_features", with_features, _LIST),
        type_name = "env_set",
    )

FlagGroupInfo = provider(fields = [
    "flags",
    "flag_groups",
    "iterate_over",
    "expand_if_available",
    "expand_if_not_available",
    "expand_if_true",
    "expand_if_false",
    "expand_if_equal",
    "type_name",
])

def flag_group(
        flags = [],
        flag_groups = [],
        iterate_over = None,
        expand_if_available = None,
        expand_if_not_available = None,
        expand_if_true = None,
        expand_if_false = None,
        expand_if_equal = None):
    """Flags, or further groups, that expand together."""
    if bool(flags) == bool(flag_groups):
        fail("`flag_group` takes either `flags` or `flag_groups`, and not both")
    return FlagGroupInfo(
        flags = _checked("flags", flags, _LIST),
        flag_groups = _checked("flag_groups", flag_groups, _LIST),
        iterate_over = _checked("iterate_over", iterate_over, _OPTIONAL),
        expand_if_available = _checked("expand_if_available", expand_if_available, _OPTIONAL),
        expand_if_not_available = _checked("expand_if_not_available", expand_if_not_available, _OPTIONAL),
        expand_if_true = _checked("expand_if_true", expand_if_true, _OPTIONAL),
        expand_if_false = _checked("expand_if_false", expand_if_false, _OPTIONAL),
        expand_if_equal = expand_if_equal,
        type_name = "flag_group",
    )

FlagSetInfo = provider(fields = ["actions", "with_features", "flag_groups", "type_name"])

def flag_set(actions = [], with_features = [], flag_groups = []):
    """Flag groups for some actions."""
    return FlagSetInfo(
        actions = _checked("actions", actions, _LIST),
        with_features = _checked("with_features", with_features, _LIST),
        flag_groups = _checked("flag_groups", flag_groups, _LIST),
        type_name = "flag_set",
    )

FeatureInfo = provider(fields = [
    "name",
    "enabled",
    "flag_sets",
    "env_sets",
    "requires",
    "implies",
    "provides",
    "type_name",
])

def feature(name, enabled = False, flag_sets = [], env_sets = [], requires = [], implies = [], provides = []):
    """A named set of flags that can be switched on and off."""
    return FeatureInfo(
        name = _checked("name", name, _TEXT),
        enabled = _checked("enabled", enabled, _BOOL),
        flag_sets = _checked("flag_sets", flag_sets, _LIST),
        env_sets = _checked("env_sets", env_sets, _LIST),
        requires = _checked("requires", requires, _LIST),
        implies = _checked("implies", implies, _LIST),
        provides = _checked("provides", provides, _LIST),
        type_name = "feature",
    )

ToolPathInfo = provider(fields = ["name", "path", "type_name"])

def tool_path(name, path):
    """Where a tool is: absolute, or relative to the package of the `cc_toolchain`."""
    return ToolPathInfo(
        name = _checked("name", name, _NAME),
        path = _checked("path", path, _NAME),
        type_name = "tool_path",
    )

ToolInfo = provider(fields = ["path", "with_features", "execution_requirements", "tool", "type_name"])

def tool(path = None, with_features = [], execution_requirements = [], tool = None):
    """The program of an action, as a path or as a `File`."""
    if (path == None) == (tool == None):
        fail("`tool` takes either `path` or `tool`, and not both")
    return ToolInfo(
        path = _checked("path", path, _OPTIONAL),
        with_features = _checked("with_features", with_features, _LIST),
        execution_requirements = _checked("execution_requirements", execution_requirements, _LIST),
        tool = tool,
        type_name = "tool",
    )

ActionConfigInfo = provider(fields = [
    "action_name",
    "enabled",
    "tools",
    "flag_sets",
    "implies",
    "config_name",
    "type_name",
])

def action_config(action_name, enabled = False, tools = [], flag_sets = [], implies = []):
    """The tool and flags of one action."""
    return ActionConfigInfo(
        action_name = _checked("action_name", action_name, _NAME),
        enabled = _checked("enabled", enabled, _BOOL),
        tools = _checked("tools", tools, _LIST),
        flag_sets = _checked("flag_sets", flag_sets, _LIST),
        implies = _checked("implies", implies, _LIST),
        config_name = action_name,
        type_name = "action_config",
    )

ArtifactNamePatternInfo = provider(fields = ["category_name", "prefix", "extension", "type_name"])

def artifact_name_pattern(category_name, prefix, extension):
    """How the files of one category are named."""
    return ArtifactNamePatternInfo(
        category_name = _checked("category_name", category_name, _NAME),
        prefix = _checked("prefix", prefix, _OPTIONAL),
        extension = _checked("extension", extension, _OPTIONAL),
        type_name = "artifact_name_pattern",
    )
