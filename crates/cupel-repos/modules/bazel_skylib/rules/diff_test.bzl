"""A test that passes when two files have the same contents."""

load("//lib:shell.bzl", "shell")

# A test starts in the main repository's runfiles, where short paths hold.
_SCRIPT = """#!/bin/sh
diff -ru -- {file1} {file2} && exit
printf '%s\\n' {message} >&2
exit 1
"""

def _implementation(ctx):
    file1, file2 = ctx.file.file1, ctx.file.file2
    message = "`%s` and `%s` differ. %s" % (file1.short_path, file2.short_path, ctx.attr.failure_message)
    script = ctx.actions.declare_file(ctx.label.name + "-test.sh")
    ctx.actions.write(script, is_executable = True, content = _SCRIPT.format(
        file1 = shell.quote(file1.short_path),
        file2 = shell.quote(file2.short_path),
        message = shell.quote(message.rstrip()),
    ))
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles([file1, file2]))]

_diff_test = rule(
    _implementation,
    attrs = {
        "failure_message": attr.string(),
        "file1": attr.label(allow_single_file = True, mandatory = True),
        "file2": attr.label(allow_single_file = True, mandatory = True),
    },
    test = True,
)

def diff_test(name, file1, file2, failure_message = None, **kwargs):
    _diff_test(name = name, file1 = file1, file2 = file2, failure_message = failure_message, **kwargs)
