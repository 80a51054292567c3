"""The set-up calls of a WORKSPACE file."""

def rules_shell_dependencies():
    """The shell rules are built in, and depend on nothing."""

def rules_shell_toolchains():
    """The toolchain for the host's shell is always registered."""
