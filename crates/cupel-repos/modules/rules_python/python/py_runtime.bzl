"""The built-in `py_runtime` rule."""

def py_runtime(**attrs):
    native.py_runtime(**attrs)
