# One file and no `py_binary`, since rules ask for it with `allow_single_file`.
filegroup(
    name = "zipper",
    srcs = ["zipper.py"],
    visibility = ["//visibility:public"],
)
