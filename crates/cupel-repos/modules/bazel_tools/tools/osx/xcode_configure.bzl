"""Finds Xcode. Portable set-up code loads this everywhere, and calls it only on macOS."""

def run_xcode_locator(*_arguments, **_named):
    fail("`run_xcode_locator` works only on macOS, where Cupel does not run")

def xcode_configure(*_arguments, **_named):
    """There is no Xcode to describe."""
