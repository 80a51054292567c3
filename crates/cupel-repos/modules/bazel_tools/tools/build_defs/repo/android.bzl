"""Android's repositories can be declared, so that a mixed WORKSPACE loads, but not fetched."""

def _refuse(ctx):
    fail("`@%s` is for Android's rules, which Cupel lacks; C and C++ build with `--target=aarch64-linux-android`" % ctx.original_name)

android_repository = repository_rule(implementation = _refuse)
