"""The built-in `py_library` rule."""

def py_library(**attrs):
    native.py_library(**attrs)
