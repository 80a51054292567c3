"""The built-in `sh_binary` rule."""

def sh_binary(**attrs):
    native.sh_binary(**attrs)
