"""The built-in `sh_library` rule."""

def sh_library(**attrs):
    native.sh_library(**attrs)
