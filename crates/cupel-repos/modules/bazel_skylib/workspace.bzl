"""The set-up call of a WORKSPACE file."""

def bazel_skylib_workspace():
    """Nothing needs setting up: unit tests run on Bash unless a toolchain is registered."""
