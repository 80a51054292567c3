"""The runfiles library, under the name `python.runfiles`."""

from bazel_tools.tools.python.runfiles.runfiles import (
    Create,
    CreateDirectoryBased,
    CreateManifestBased,
    Runfiles,
)

__all__ = ["Create", "CreateDirectoryBased", "CreateManifestBased", "Runfiles"]
