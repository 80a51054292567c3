"""Writes the archive of a `pkg_tar`: `build_tar CONTENTS.json OUTPUT`. Equal contents give equal bytes."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import posixpath
import sys
import tarfile

COMPRESSORS = {
    "": contextlib.nullcontext,
    "bz2": lambda file: bz2.BZ2File(file, "w"),
    "gz": lambda file: gzip.GzipFile(filename="", mode="w", fileobj=file, mtime=0),
    "xz": lambda file: lzma.LZMAFile(file, "w"),
}


def rooted(*parts):
    """The path as the archive spells it, from `./`."""
    return ("." + posixpath.normpath("/" + "/".join(parts).lstrip("/"))).rstrip("/")


class Archive:
    def __init__(self, tar, contents):
        self.tar, self.contents, self.names = tar, contents, set()
        self.by_name = {
            key: {rooted(name): value for name, value in contents[key + "s"].items()}
            for key in ["mode", "owner", "ownername"]
        }

    def entry(self, path, kind, mode, name=None):
        """`name` is what `modes` and its kin call the entry: its path without `package_dir`."""

        def setting(key):
            return self.by_name[key].get(name and rooted(name), self.contents[key])

        entry = tarfile.TarInfo(path)
        entry.type, entry.mtime = kind, self.contents["mtime"]
        entry.mode = int(setting("mode"), 8) if name and setting("mode") else mode
        entry.uid, entry.gid = map(int, setting("owner").split(".", 1))
        entry.uname, entry.gname = setting("ownername").split(".", 1)
        return entry

    def placed(self, name):
        return rooted(self.contents["package_dir"], name)

    def put(self, entry, data=None):
        if entry.name in self.names:
            if not entry.isdir():
                print(f"`{entry.name}` is given twice, and the first is kept", file=sys.stderr)
            return
        if entry.name != ".":
            self.put(self.entry(posixpath.dirname(entry.name), tarfile.DIRTYPE, 0o755))
        self.names.add(entry.name)
        self.tar.addfile(entry, data)

    def add_empty(self, name, kind, mode):
        self.put(self.entry(self.placed(name), kind, mode, name))

    def add_file(self, path, name):
        if os.path.isdir(path):
            self.put(self.entry(self.placed(name), tarfile.DIRTYPE, 0o755))
            for child in sorted(os.listdir(path)):
                self.add_file(f"{path}/{child}", f"{name}/{child}")
            return
        status = os.stat(path)
        entry = self.entry(self.placed(name), tarfile.REGTYPE, 0o755 if status.st_mode & 0o100 else 0o644, name)
        entry.size = status.st_size
        with open(path, "rb") as data:
            self.put(entry, data)

    def add_archive(self, path):
        with tarfile.open(path) as other:
            for entry in other:
                data = other.extractfile(entry) if entry.isfile() else None
                entry.name, entry.pax_headers = self.placed(entry.name), {}
                if entry.islnk():
                    entry.linkname = self.placed(entry.linkname)
                self.put(entry, data)

    def add_link(self, name, target):
        # As in Bazel, `package_dir` does not move links.
        entry = self.entry(rooted(name), tarfile.SYMTYPE, 0o777)
        entry.linkname = target
        self.put(entry)


def main(description, output):
    with open(description, encoding="utf-8") as file:
        contents = json.load(file)
    with open(output, "wb") as file, COMPRESSORS[contents["compression"]](file) as stream:
        with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as tar:
            archive = Archive(tar, contents)
            for path, name in contents["files"]:
                archive.add_file(path, name)
            for name in contents["empty_files"]:
                archive.add_empty(name, tarfile.REGTYPE, 0o644)
            for name in contents["empty_dirs"]:
                archive.add_empty(name, tarfile.DIRTYPE, 0o755)
            for path in contents["archives"]:
                archive.add_archive(path)
            for name, target in contents["symlinks"].items():
                archive.add_link(name, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
