package(default_visibility = ["//visibility:public"])

[alias(
    name = name,
    actual = "@host_python//:" + actual,
) for name, actual in [
    ("current_py_cc_headers", "python_headers"),
    ("current_py_cc_headers_abi3", "python_headers"),
    ("current_py_cc_libs", "libpython"),
]]
