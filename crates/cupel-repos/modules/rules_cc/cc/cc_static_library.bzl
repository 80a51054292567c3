"""The built-in rule `cc_static_library`."""

cc_static_library = native.cc_static_library
