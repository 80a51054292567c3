"""The built-in rule `cc_shared_library`."""

cc_shared_library = native.cc_shared_library
