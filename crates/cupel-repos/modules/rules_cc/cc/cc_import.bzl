"""The built-in rule `cc_import`."""

cc_import = native.cc_import
