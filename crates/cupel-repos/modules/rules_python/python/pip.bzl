"""`pip_parse`, for a WORKSPACE file. The requirements are met by the host's packages."""

load("//python/private:pip_hub.bzl", "lock_files", "pip_hub")

def pip_parse(name, requirements_lock = None, requirements_linux = None, requirements_by_platform = {}, **_how_to_download):
    pip_hub(name = name, locks = lock_files(requirements_lock, requirements_linux, requirements_by_platform))

def _compile_pip_requirements(ctx):
    fail("%s needs the real rules_python, which downloads pip-tools: give it with `--override_module`" % ctx.label)

_unsupported = rule(_compile_pip_requirements)

def compile_pip_requirements(name, **_attrs):
    """Lets a package that keeps its lock file this way load. Building the targets is an error."""
    for target in [name, name + ".update", name + "_test"]:
        _unsupported(name = target, tags = ["manual"])
