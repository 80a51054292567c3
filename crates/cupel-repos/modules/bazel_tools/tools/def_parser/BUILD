load("//tools/private:placeholders.bzl", "refused_tool")

refused_tool(
    name = "def_parser",
    reason = "it works only on Windows",
    visibility = ["//visibility:public"],
)
