load("//rules:common_settings.bzl", "bool_setting")

bool_setting(
    name = "truth",
    build_setting_default = True,
)

# What `//conditions:default` means as a member of a `config_setting_group`.
config_setting(
    name = "always",
    flag_values = {":truth": "true"},
    visibility = ["//visibility:public"],
)
