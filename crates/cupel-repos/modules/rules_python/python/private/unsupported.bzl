"""The rules of `rules_python` that Cupel's edition lacks."""

load("@bazel_tools//tools/private:placeholders.bzl", "refused")

def unsupported(kind, suffixes = [], manual = False):
    """Returns a macro whose target, and its companions with these suffixes, are errors when they are built."""
    reason = "Cupel's edition of `rules_python` has no `%s`: take the real one with `--override_module=rules_python=FOLDER`" % kind

    def macro(name, **attrs):
        hidden = attrs | {"tags": ["manual"]}
        refused(name, reason, **(hidden if manual else attrs))
        for suffix in suffixes:
            refused(name + suffix, reason, **hidden)

    return macro
