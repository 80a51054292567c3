"""The description of a tree of files."""

load("//rules/directory/private:glob.bzl", "directory_glob", "get_relative")

DirectoryInfo = provider(
    doc = "A directory whose files are known during analysis.",
    fields = [
        "entries",
        "get_file",
        "get_path",
        "get_subdirectory",
        "glob",
        "human_readable",
        "path",
        "transitive_files",
    ],
)

def create_directory_info(**kwargs):
    """Makes a `DirectoryInfo` of `entries`, `human_readable`, `path` and `transitive_files`."""
    data = struct(**kwargs)
    return DirectoryInfo(
        get_file = lambda path: get_relative(data, path, require_file = True),
        get_path = lambda path: get_relative(data, path),
        get_subdirectory = lambda path: get_relative(data, path, require_dir = True),
        glob = lambda include, exclude = [], allow_empty = False: directory_glob(data, include, allow_empty, exclude),
        **kwargs
    )
