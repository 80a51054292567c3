"""Reading and comparing the version of an SDK."""

_USUAL_FILES = ["version.txt", "VERSION", "version"]

def _number_in(text):
    """The first number with dots in `text`, or else the first number."""
    words = "".join([c if c.isdigit() or c == "." else " " for c in text.elems()]).split(" ")
    numbers = [word.strip(".") for word in words if word.strip(".")]
    return ([number for number in numbers if "." in number] + numbers + [""])[0]

def _macro_in(text, macro):
    values = {}
    for line in text.splitlines():
        words = [word for word in line.replace("\t", " ").replace("#", "# ").split(" ") if word]
        if words[:2] == ["#", "define"] and len(words) > 3:
            values.setdefault(words[2], words[3])
    parts = [_number_in(values.get(macro + part, "")) for part in ["_MAJOR", "_MINOR", "_PATCH"]]
    return ".".join([part for part in parts if part]) or _number_in(values.get(macro, ""))

def version_files(ctx):
    return [ctx.attr.version_from.partition(":")[0]] if ctx.attr.version_from else _USUAL_FILES

def read_version(ctx, folders):
    """The version that the first of `folders` to have one gives, or the empty string."""
    macro = ctx.attr.version_from.partition(":")[2]
    for folder in folders:
        for name in version_files(ctx):
            file = folder.get_child(name)
            if file.exists and not file.is_dir:
                version = _macro_in(ctx.read(file), macro) if macro else _number_in(ctx.read(file)[:4096])
                if version:
                    return version
    return ""

def sort_key(text):
    parts = [int(part) for part in _number_in(text).split(".") if part]
    return parts + [0] * (8 - len(parts))

def version_problem(ctx, version):
    """Why `version` will not do, or `None`."""
    least = ctx.attr.min_version
    if not least:
        return None
    if _number_in(least) != least:
        fail("`min_version` is `%s`, but must be numbers between dots" % least)
    if not version:
        return "no version in `%s`, and %s is needed" % ("`, `".join(version_files(ctx)), least)
    return "version %s is older than %s" % (version, least) if sort_key(version) < sort_key(least) else None
