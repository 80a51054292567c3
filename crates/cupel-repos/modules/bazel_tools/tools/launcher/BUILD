load("//tools/private:placeholders.bzl", "refused_tool")

[refused_tool(
    name = name,
    reason = "it works only on Windows",
    visibility = ["//visibility:public"],
) for name in [
    "launcher",
    "launcher_maker",
]]
