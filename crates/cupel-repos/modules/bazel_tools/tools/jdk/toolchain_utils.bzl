"""How rules find Java's toolchains. Their files load; building with them is an error."""

def find_java_toolchain(ctx, target):
    fail("%s needs a Java toolchain, and Cupel does not build Java" % ctx.label)

find_java_runtime_toolchain = find_java_toolchain
