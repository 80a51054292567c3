"""Finds a program's data files, in a runfiles folder or through a manifest.

    r = runfiles.Create()
    with open(r.Rlocation("my_module/data/table.txt")) as table: ...
"""

import os
import re
import sys

_ESCAPES = {"s": " ", "n": "\n", "b": "\\"}


def _unescape(text):
    return re.sub(r"\\([snb])", lambda match: _ESCAPES[match[1]], text)


def _lines(path):
    with open(path, encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        return [line for line in file.read().split("\n") if line]


def _read_manifest(path):
    entries = {}
    for line in _lines(path):
        # A leading space marks a line whose paths are escaped.
        if line.startswith(" "):
            name, _, target = map(_unescape, line[1:].partition(" "))
        else:
            name, _, target = line.partition(" ")
        entries[name] = target
    return entries


class Runfiles:
    """The runfiles of one program. `Create` makes one from the environment."""

    def __init__(self, manifest=None, directory=None):
        self._manifest = manifest
        self._entries = _read_manifest(manifest) if manifest else None
        self._directory = directory or self._directory_beside(manifest)
        self._mapping = {}
        mapping = self._find("_repo_mapping")
        if mapping and os.path.isfile(mapping):
            for line in _lines(mapping):
                source, apparent, canonical = line.split(",")
                self._mapping[source, apparent] = canonical

    @staticmethod
    def _directory_beside(manifest):
        for suffix in ("/MANIFEST", "_manifest"):
            if manifest.endswith(suffix):
                return manifest[: -len(suffix)]
        return ""

    @staticmethod
    def Create(env=None):
        """Reads `env` or the environment. Returns None if that names no runfiles."""
        env = os.environ if env is None else env
        if env.get("RUNFILES_MANIFEST_FILE"):
            return Runfiles.CreateManifestBased(env["RUNFILES_MANIFEST_FILE"])
        if env.get("RUNFILES_DIR"):
            return Runfiles.CreateDirectoryBased(env["RUNFILES_DIR"])
        return None

    @staticmethod
    def CreateManifestBased(manifest_path):
        if not manifest_path:
            raise ValueError("the manifest's path is empty")
        return Runfiles(manifest=manifest_path)

    @staticmethod
    def CreateDirectoryBased(runfiles_dir_path):
        if not runfiles_dir_path:
            raise ValueError("the runfiles folder's path is empty")
        return Runfiles(directory=runfiles_dir_path)

    def Rlocation(self, path, source_repo=None):
        """Returns where `repository/package/file` is, or None if a manifest lacks it.

        The repository is named as `source_repo` sees it: by default, the caller's.
        """
        if not isinstance(path, str):
            raise TypeError(f"a runfile's path must be a string, not {path!r}")
        if not path or "//" in path or {".", ".."} & set(path.split("/")):
            raise ValueError(f"the path {path!r} is not normalized")
        if os.path.isabs(path):
            return path
        apparent, slash, rest = path.partition("/")
        if slash and self._mapping:
            if source_repo is None:
                source_repo = self._repository_of_frame(2) or ""
            path = self._canonical(source_repo, apparent) + slash + rest
        return self._find(path)

    def EnvVars(self):
        """Returns the variables with which a child process finds the same runfiles."""
        variables = {"RUNFILES_DIR": self._directory, "JAVA_RUNFILES": self._directory}
        if self._manifest:
            variables["RUNFILES_MANIFEST_FILE"] = self._manifest
        return variables

    def CurrentRepository(self, frame=1):
        """Returns the canonical name of the repository of the `frame`th caller."""
        repository = self._repository_of_frame(frame + 1)
        if repository is None:
            raise ValueError("the calling file is not among the runfiles")
        return repository

    def _repository_of_frame(self, depth):
        file = os.path.abspath(sys._getframe(depth).f_code.co_filename)
        # This file's own place also shows the root, should the environment name another.
        roots = [self._directory, os.path.join(__file__, *[".."] * 5)]
        for root in map(os.path.abspath, filter(None, roots)):
            if file.startswith(root + "/"):
                repository = file[len(root) + 1 :].split("/")[0]
                return "" if repository == "_main" else repository
        return None

    def _canonical(self, source, apparent):
        if (source, apparent) in self._mapping:
            return self._mapping[source, apparent]
        # One line that ends its source in `*` stands for all repositories of an extension.
        for (pattern, name), canonical in self._mapping.items():
            if name == apparent and pattern.endswith("*") and source.startswith(pattern[:-1]):
                return canonical
        return apparent

    def _find(self, path):
        if self._entries is None:
            return os.path.join(self._directory, path)
        # A manifest lists a directory, but not the files in it.
        prefix = path
        while prefix:
            if self._entries.get(prefix):
                return self._entries[prefix] + path[len(prefix) :]
            prefix = prefix.rpartition("/")[0]
        return None


Create = Runfiles.Create
CreateManifestBased = Runfiles.CreateManifestBased
CreateDirectoryBased = Runfiles.CreateDirectoryBased
