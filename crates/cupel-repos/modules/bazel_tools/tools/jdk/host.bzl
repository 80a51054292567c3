"""The JNI headers of the host's JDK."""

_FOUND = """\
cc_library(name = "jni", hdrs = glob(["include/**/*.h"]), includes = ["include", "include/linux"])

filegroup(name = "jni_header", srcs = ["include/jni.h"])

filegroup(name = "jni_md_header-linux", srcs = ["include/linux/jni_md.h"])
"""

_MISSING = """\
load("@bazel_tools//tools/private:placeholders.bzl", "refused")

[refused(name, reason = %r) for name in ["jni", "jni_header", "jni_md_header-linux"]]
"""

def _host_jdk(ctx):
    home = ctx.getenv("JAVA_HOME")
    if not home and ctx.which("javac"):
        home = str(ctx.which("javac").realpath.dirname.dirname)
    if home and ctx.path(home + "/include/jni.h").exists:
        ctx.symlink(home + "/include", "include")
        targets = _FOUND
    else:
        cause = "`%s` has no `include/jni.h`" % home if home else "there is no `javac` in PATH"
        targets = _MISSING % (cause + ": install a JDK, such as the package `default-jdk-headless`, or set JAVA_HOME to one")
    ctx.file("BUILD", 'package(default_visibility = ["//visibility:public"])\n\n' + targets)

# It succeeds without a JDK too, so that a query can pass through its targets.
host_jdk = repository_rule(_host_jdk, local = True)
