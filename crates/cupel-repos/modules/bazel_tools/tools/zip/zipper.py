#!/usr/bin/env python3
"""usage: zipper MODE ARCHIVE [-d FOLDER] [ENTRY... | @LIST]

MODE holds c (create) or x (extract), and any of v (list), f (drop folders from names) and C (compress).
To create, an ENTRY is FILE, NAME=FILE, or NAME= for an empty file. To extract, it is a name; none means all.
"""

import os
import shutil
import sys
import zipfile

# The same files give the same archive.
DATE = (2010, 1, 1, 0, 0, 0)


def create(mode, path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for entry in entries:
            name, renamed, source = entry.partition("=")
            source = source if renamed else name
            is_folder = os.path.isdir(source)
            if "f" in mode:
                if is_folder:
                    continue
                name = os.path.basename(name)
            info = zipfile.ZipInfo(name.rstrip("/") + "/" if is_folder else name, DATE)
            info.external_attr = (os.stat(source).st_mode if source else 0o100644) << 16
            if is_folder or not source:
                archive.writestr(info, b"")
                continue
            info.compress_type = zipfile.ZIP_DEFLATED if "C" in mode else zipfile.ZIP_STORED
            info.file_size = os.path.getsize(source)
            with open(source, "rb") as content, archive.open(info, "w") as packed:
                shutil.copyfileobj(content, packed)


def read(mode, path, folder, names):
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if (names and info.filename not in names) or ("f" in mode and info.is_dir()):
                continue
            permissions = info.external_attr >> 16 & 0o777 or 0o777
            if "f" in mode:
                info.filename = os.path.basename(info.filename)
            if "v" in mode:
                print("%s %o %s" % ("d" if info.is_dir() else "f", permissions, info.filename))
            if "x" in mode:
                # A folder stays writable, for the files that follow.
                os.chmod(archive.extract(info, folder), permissions | (0o700 if info.is_dir() else 0))


def main(mode="", path="", *entries):
    if not path or mode.strip("cxvfC") or {"c", "x"} <= set(mode) or not set(mode) & set("cxv"):
        sys.exit(__doc__)
    folder = "."
    if len(entries) > 1 and entries[0] == "-d":
        folder, entries = entries[1], entries[2:]
    if len(entries) == 1 and entries[0].startswith("@"):
        with open(entries[0][1:], encoding="utf-8") as lines:
            entries = [line for line in lines.read().split("\n") if line]
    if "c" in mode:
        create(mode, path, entries)
    if "x" in mode or "v" in mode:
        read(mode, path, folder, set() if "c" in mode else set(entries))


try:
    main(*sys.argv[1:])
except (OSError, zipfile.BadZipFile) as error:
    sys.exit("zipper: %s" % error)
