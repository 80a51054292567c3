"""The built-in rule `cc_test`."""

cc_test = native.cc_test
