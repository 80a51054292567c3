"""Tests of Starlark functions (`unittest`), rules (`analysistest`) and macros (`loadingtest`)."""

load(":new_sets.bzl", "sets")
load(":partial.bzl", "partial")
load(":shell.bzl", "shell")

TOOLCHAIN_TYPE = Label("//toolchains/unittest:toolchain_type")

def _unittest_toolchain(ctx):
    return [platform_common.ToolchainInfo(unittest_toolchain_info = struct(
        escape_chars_with = ctx.attr.escape_chars_with,
        escape_other_chars_with = ctx.attr.escape_other_chars_with,
        failure_templ = ctx.attr.failure_templ,
        file_ext = ctx.attr.file_ext,
        join_on = ctx.attr.join_on,
        success_templ = ctx.attr.success_templ,
    ))]

unittest_toolchain = rule(
    _unittest_toolchain,
    doc = "Says how to write the script that reports a unit test's result. Without one, it is a Bash script.",
    attrs = {
        "escape_chars_with": attr.string_dict(),
        "escape_other_chars_with": attr.string(),
        "failure_templ": attr.string(mandatory = True),
        "file_ext": attr.string(mandatory = True),
        "join_on": attr.string(mandatory = True),
        "success_templ": attr.string(mandatory = True),
    },
)

def register_unittest_toolchains():
    """Nothing needs registering: unit tests run on Bash unless a toolchain says otherwise."""

# Assertions

def _begin(ctx):
    return struct(ctx = ctx, failures = [])

def _fail(env, msg):
    env.failures.append("%s: %s" % (env.ctx.label.name, msg))

def _explain(env, msg, detail):
    _fail(env, "%s (%s)" % (msg, detail) if msg else detail)

def _true(env, condition, msg = "the condition is false, and should be true"):
    if not condition:
        _fail(env, msg)

def _false(env, condition, msg = "the condition is true, and should be false"):
    if condition:
        _fail(env, msg)

def _equals(env, expected, actual, msg = None):
    if expected != actual:
        _explain(env, msg, "expected %r, got %r" % (expected, actual))

def _set_equals(env, expected, actual, msg = None):
    if not sets.is_equal(expected, actual):
        missing = sets.repr(sets.difference(expected, actual))
        extra = sets.repr(sets.difference(actual, expected))
        _explain(env, msg, "the set lacks %s, and should not have %s" % (missing, extra))

def _expect_failure(env, expected_failure_msg = ""):
    target = _target_under_test(env)
    if AnalysisFailureInfo not in target:
        _fail(env, "the analysis of %s succeeded, and should have failed" % target.label)
        return
    errors = "\n".join([cause.message for cause in target[AnalysisFailureInfo].causes.to_list()])
    if expected_failure_msg not in errors:
        _fail(env, "expected an error with %r, got:\n%s" % (expected_failure_msg, errors))

asserts = struct(
    equals = _equals,
    expect_failure = _expect_failure,
    false = _false,
    new_set_equals = _set_equals,
    set_equals = _set_equals,
    true = _true,
)

# Unit tests

def _write_script(ctx, extension, text):
    script = ctx.actions.declare_file(ctx.label.name + extension)
    ctx.actions.write(script, text, is_executable = True)
    return [DefaultInfo(executable = script)]

def _report_with_bash(ctx, failures):
    lines = ["printf '%%s\\n' %s\n" % shell.quote(failure) for failure in failures]
    return _write_script(ctx, ".sh", "#!/bin/sh\n%sexit %d\n" % ("".join(lines), 1 if failures else 0))

def _escape(text, info):
    return "".join([info.escape_chars_with.get(c, info.escape_other_chars_with) + c for c in text.elems()])

def _end(env):
    toolchain = env.ctx.toolchains[TOOLCHAIN_TYPE]
    if not toolchain:
        return _report_with_bash(env.ctx, env.failures)
    info = toolchain.unittest_toolchain_info
    if not env.failures:
        return _write_script(env.ctx, info.file_ext, info.success_templ)
    lines = [_escape(line, info) for line in "\n".join(env.failures).split("\n")]
    return _write_script(env.ctx, info.file_ext, info.failure_templ % info.join_on.join(lines))

def _make(impl, attrs = {}, doc = "", toolchains = []):
    return rule(
        impl,
        attrs = attrs,
        doc = doc,
        test = True,
        toolchains = toolchains + [config_common.toolchain_type(TOOLCHAIN_TYPE, mandatory = False)],
    )

def _suite(name, *test_rules):
    names = ["%s_test_%d" % (name, i) for i in range(len(test_rules))]
    for test_name, test_rule in zip(names, test_rules):
        bound = test_rule if partial.is_instance(test_rule) else partial.make(test_rule)
        partial.call(bound, name = test_name)
    native.test_suite(name = name, tests = [":" + test_name for test_name in names])

unittest = struct(begin = _begin, end = _end, fail = _fail, make = _make, suite = _suite)

# Analysis tests

_InsideInfo = provider(
    doc = "What only an aspect can see of the target under test.",
    fields = ["actions", "bin_dir_path"],
)

def _look_inside(target, ctx):
    return [_InsideInfo(actions = target.actions, bin_dir_path = ctx.bin_dir.path)]

_inside = aspect(_look_inside)

def _make_analysis_test(
        impl,
        expect_failure = False,
        attrs = {},
        fragments = [],
        config_settings = {},
        extra_target_under_test_aspects = [],
        doc = ""):
    settings = dict(config_settings)
    if expect_failure:
        settings["//command_line_option:allow_analysis_failures"] = "True"
    target_under_test = attr.label(
        aspects = [_inside] + extra_target_under_test_aspects,
        cfg = analysis_test_transition(settings = settings) if settings else "target",
        mandatory = True,
    )
    return rule(
        impl,
        analysis_test = True,
        attrs = dict(attrs, target_under_test = target_under_test),
        doc = doc,
        fragments = fragments,
        test = True,
    )

def _target_under_test(env):
    target = env.ctx.attr.target_under_test

    # An attribute with a transition is a list.
    return target[0] if type(target) == "list" else target

def _target_actions(env):
    return _target_under_test(env)[_InsideInfo].actions

def _target_bin_dir_path(env):
    return _target_under_test(env)[_InsideInfo].bin_dir_path

def _end_analysis_test(env):
    return [AnalysisTestResultInfo(success = not env.failures, message = "\n".join(env.failures))]

analysistest = struct(
    begin = _begin,
    end = _end_analysis_test,
    fail = _fail,
    make = _make_analysis_test,
    target_actions = _target_actions,
    target_bin_dir_path = _target_bin_dir_path,
    target_under_test = _target_under_test,
)

# Loading tests

def _report_loading(ctx):
    return _report_with_bash(ctx, ctx.attr.failures)

_loading_test = rule(_report_loading, attrs = {"failures": attr.string_list()}, test = True)

def _make_loading_test(name):
    # The tests do not exist yet, so the suite finds them by tag.
    native.test_suite(name = name + "_tests", tags = [name + "_test_case"])
    return struct(name = name)

def _loading_equals(env, test_case, expected, actual):
    _loading_test(
        name = "%s_%s" % (env.name, test_case),
        failures = [] if expected == actual else ["expected %r, got %r" % (expected, actual)],
        tags = [env.name + "_test_case"],
    )

loadingtest = struct(equals = _loading_equals, make = _make_loading_test)
