"""What this edition can do, for rule sets that support several versions."""

features = struct(
    headers_abi3 = True,
    precompile = False,
    py_info_venv_symlinks = False,
    uses_builtin_rules = True,
    version = "1.4.1",
)
