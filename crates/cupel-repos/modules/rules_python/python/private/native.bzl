"""Other names for the built-in providers: a file cannot both use a global and export its name."""

NativePyInfo = PyInfo
NativePyRuntimeInfo = PyRuntimeInfo
