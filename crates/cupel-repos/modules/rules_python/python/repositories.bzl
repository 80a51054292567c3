"""The set-up calls of a WORKSPACE file."""

load("//python/private:host.bzl", "interpreter_repository")

def py_repositories():
    """The Python rules are built in, and depend on nothing."""

def python_register_toolchains(name, python_version, **_how_to_download):
    """Declares `@name` and `@name_host`, which both hold the host's Python."""
    for repository in [name, name + "_host"]:
        interpreter_repository(name = repository, pinned = python_version if repository == name else "")
