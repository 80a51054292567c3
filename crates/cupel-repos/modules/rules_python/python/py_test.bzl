"""The built-in `py_test` rule."""

def py_test(**attrs):
    native.py_test(**attrs)
