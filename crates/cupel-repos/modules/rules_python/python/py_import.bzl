"""Python files that come from elsewhere."""

def py_import(**attrs):
    native.py_library(**attrs)
