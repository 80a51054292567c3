"""The built-in `py_binary` rule."""

def py_binary(**attrs):
    native.py_binary(**attrs)
