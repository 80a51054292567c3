"""Build settings of the plain types. A `_flag` can be set on the command line, a `_setting` cannot."""

BuildSettingInfo = provider(doc = "A build setting's current value.", fields = ["value"])

def _setting(ctx):
    value = ctx.build_setting_value
    allowed = getattr(ctx.attr, "values", [])
    if allowed and value not in allowed:
        fail("`%s` is not a value of %s: choose one of %s" % (value, ctx.label, ", ".join(allowed)))
    providers = [BuildSettingInfo(value = value)]
    variable = getattr(ctx.attr, "make_variable", "")
    if variable.strip("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"):
        fail("`%s` cannot be a Make variable: use capital letters, digits and `_`" % variable)
    if variable:
        providers.append(platform_common.TemplateVariableInfo({variable: str(value)}))
    return providers

# `scope` steers later versions of Bazel. In the one that Cupel stands for, every setting reaches the tools.
_PLAIN = {"scope": attr.string()}
_INT = dict(_PLAIN, make_variable = attr.string())
_STRING = dict(_INT, values = attr.string_list())

bool_flag = rule(_setting, attrs = _PLAIN, build_setting = config.bool(flag = True))
bool_setting = rule(_setting, attrs = _PLAIN, build_setting = config.bool())
int_flag = rule(_setting, attrs = _INT, build_setting = config.int(flag = True))
int_setting = rule(_setting, attrs = _INT, build_setting = config.int())
repeatable_string_flag = rule(_setting, attrs = _PLAIN, build_setting = config.string_list(flag = True, repeatable = True))
string_flag = rule(_setting, attrs = _STRING, build_setting = config.string(flag = True))
string_list_flag = rule(_setting, attrs = _PLAIN, build_setting = config.string_list(flag = True))
string_list_setting = rule(_setting, attrs = _PLAIN, build_setting = config.string_list())
string_setting = rule(_setting, attrs = _STRING, build_setting = config.string())
