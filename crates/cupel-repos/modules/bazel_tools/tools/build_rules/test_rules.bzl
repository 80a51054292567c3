"""Small tests of files, of rules, and of results that are known before anything runs."""

def _quote(text):
    return "'%s'" % text.replace("'", "'\\''")

# A test starts in the main repository's runfiles, where short paths hold.
def _script(ctx, script, lines, files = []):
    ctx.actions.write(script, "\n".join(["#!/bin/sh -e"] + lines) + "\n", is_executable = True)
    return [DefaultInfo(files = depset([script]), runfiles = ctx.runfiles([script] + files))]

def _verdict(ctx, passes, message, script):
    return _script(ctx, script or ctx.outputs.executable, ["printf '%%s\\n' %s" % _quote(message), "exit %d" % (0 if passes else 1)])

def success_target(ctx, msg, exe = None):
    """Returns the providers of a test that prints `msg` and passes. `exe` is its script."""
    return _verdict(ctx, True, msg, exe)

def failure_target(ctx, msg, exe = None):
    """Returns the providers of a test that prints `msg` and fails. `exe` is its script."""
    return _verdict(ctx, False, msg, exe)

_verdict_test = rule(
    lambda ctx: _verdict(ctx, ctx.attr.passes, ctx.attr.msg, None),
    attrs = {"msg": attr.string(), "passes": attr.bool()},
    test = True,
)

def successful_test(name, msg, **kwargs):
    _verdict_test(name = name, msg = msg, passes = True, **kwargs)

def failed_test(name, msg, **kwargs):
    _verdict_test(name = name, msg = msg, passes = False, **kwargs)

def assert_(condition, string = "assertion failed", *args):
    if not condition:
        fail(string % args)

def strip_prefix(prefix, string):
    assert_(string.startswith(prefix), "`%s` lacks the prefix `%s`", string, prefix)
    return string.removeprefix(prefix)

def expectation_description(expect = None, expect_failure = None):
    return "failure %s" % (expect_failure,) if expect_failure else "result %r" % (expect,)

def check_results(result, failure, expect, expect_failure):
    """Returns whether the outcome is the expected one, and a message."""
    outcome, expected = expectation_description(result, failure), expectation_description(expect, expect_failure)
    return (True, "got the " + outcome) if outcome == expected else (False, "wanted the %s, got the %s" % (expected, outcome))

def load_results(name, result = None, failure = None, expect = None, expect_failure = None):
    """Declares a test of an outcome that a macro has computed."""
    passes, message = check_results(result, failure, expect, expect_failure)
    _verdict_test(name = name, msg = message, passes = passes)

def analysis_results(ctx, result = None, failure = None, expect = None, expect_failure = None):
    """Returns the providers of a test of an outcome that its rule has computed."""
    passes, message = check_results(result, failure, expect, expect_failure)
    return _verdict(ctx, passes, message, None)

def _check_rule(ctx):
    target = ctx.attr.rule
    if ctx.attr.generates:
        repository = target.label.workspace_name and "../" + target.label.workspace_name
        folder = "".join([part + "/" for part in [repository, target.label.package] if part])
        names = sorted([strip_prefix(folder, file.short_path) for file in target.files.to_list()])
        assert_(names == sorted(ctx.attr.generates), "`%s` generates %r, not %r", target.label, names, sorted(ctx.attr.generates))
    lines = []
    for field, pattern in ctx.attr.provides.items():
        assert_(hasattr(target, field), "`%s` does not provide `%s`", target.label, field)
        lines.append("printf '%%s\\n' %s | tee /dev/stderr | grep -q -e %s" % (_quote(repr(getattr(target, field))), _quote(pattern)))
    return _script(ctx, ctx.outputs.executable, lines)

_rule_test = rule(
    _check_rule,
    attrs = {"generates": attr.string_list(), "provides": attr.string_dict(), "rule": attr.label(mandatory = True)},
    test = True,
)

def rule_test(name, rule, generates = None, provides = None, **kwargs):
    """Checks the names of a target's files, and each field in `provides` against a pattern of `grep`."""
    _rule_test(name = name, rule = rule, generates = generates, provides = provides, **kwargs)

def _check_file(ctx):
    content, pattern, count = ctx.attr.content, ctx.attr.regexp, ctx.attr.matches
    assert_(bool(content) != bool(pattern), "give either `content` or `regexp`")
    assert_(pattern or count == -1, "`matches` needs `regexp`")
    path = _quote(ctx.file.file.short_path)
    if content:
        check = "printf %%s %s | diff -u -- - %s" % (_quote(content), path)
    elif count == -1:
        check = "grep -e %s -- %s" % (_quote(pattern), path)
    else:
        check = 'set -x; test "$(grep -c -e %s -- %s)" = %d' % (_quote(pattern), path, count)
    return _script(ctx, ctx.outputs.executable, [check], [ctx.file.file])

_file_test = rule(
    _check_file,
    attrs = {
        "content": attr.string(),
        "file": attr.label(allow_single_file = True, mandatory = True),
        "matches": attr.int(default = -1),
        "regexp": attr.string(),
    },
    test = True,
)

def file_test(name, file, content = None, regexp = None, matches = None, **kwargs):
    """Checks that a file is `content`, or that it has a line that fits `regexp`, or `matches` such lines."""
    _file_test(name = name, file = file, content = content, regexp = regexp, matches = matches, **kwargs)
