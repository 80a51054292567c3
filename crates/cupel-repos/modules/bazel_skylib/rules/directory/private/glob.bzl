"""Look-ups in a `DirectoryInfo`."""

def _is_file(entry):
    return type(entry) == "File"

def get_child(directory, name, require_dir = False, require_file = False):
    """Returns the file or directory `name` directly inside `directory`."""
    if name not in directory.entries:
        fail("%s has no `%s`: it has %s" % (directory.human_readable, name, ", ".join(directory.entries) or "nothing"))
    child = directory.entries[name]
    if require_dir and _is_file(child):
        fail("`%s` in %s is a file, not a directory" % (name, directory.human_readable))
    if require_file and not _is_file(child):
        fail("`%s` in %s is a directory, not a file" % (name, directory.human_readable))
    return child

def get_relative(directory, path, require_dir = False, require_file = False):
    """Returns the file or directory at `path` under `directory`."""
    names = path.split("/")
    for name in names[:-1]:
        directory = get_child(directory, name, require_dir = True)
    return get_child(directory, names[-1], require_dir, require_file)

def transitive_entries(directory):
    """Returns the directory and everything under it."""
    found = [directory]

    # Starlark has neither recursion nor `while`.
    for i in range(1 << 30):
        if i == len(found):
            break
        if not _is_file(found[i]):
            found.extend(found[i].entries.values())
    return found

def _matches(name, pattern):
    pieces = pattern.split("*")
    if not name.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        position = name.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return name[position:].endswith(pieces[-1])

def directory_glob_chunk(directory, chunk):
    """Returns the entries that one segment of a pattern leads to."""
    if chunk == "**":
        return transitive_entries(directory)
    if "**" in chunk:
        fail("`**` must be a whole segment of a pattern, unlike in `%s`" % chunk)
    if "*" not in chunk:
        return [directory.entries[chunk]] if chunk in directory.entries else []
    return [entry for name, entry in directory.entries.items() if _matches(name, chunk)]

def directory_single_glob(directory, glob):
    """Returns the files that match one pattern."""
    reached = [directory]
    for chunk in glob.split("/"):
        reached = {
            entry.path: entry
            for parent in reached
            if not _is_file(parent)
            for entry in directory_glob_chunk(parent, chunk)
        }.values()
    return [entry for entry in reached if _is_file(entry)]

def directory_glob(directory, include, allow_empty = False, exclude = []):
    """Returns a depset of the files that match a pattern of `include` and none of `exclude`."""
    files = {}
    for pattern in include:
        matches = directory_single_glob(directory, pattern)
        if not matches and not allow_empty:
            fail("`%s` matches nothing in %s: correct it, or set `allow_empty`" % (pattern, directory.human_readable))
        files.update({file: None for file in matches})
    for pattern in exclude:
        for file in directory_single_glob(directory, pattern):
            files.pop(file, None)
    if include and not files and not allow_empty:
        fail("`exclude` leaves nothing of %s: correct it, or set `allow_empty`" % directory.human_readable)
    return depset(files.keys())
