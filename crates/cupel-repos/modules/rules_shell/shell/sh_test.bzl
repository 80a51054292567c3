"""The built-in `sh_test` rule."""

def sh_test(**attrs):
    native.sh_test(**attrs)
