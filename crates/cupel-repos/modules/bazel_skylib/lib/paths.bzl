"""Functions on paths whose separator is `/`."""

def _basename(p):
    return p[p.rfind("/") + 1:]

def _dirname(p):
    head = p[:p.rfind("/") + 1]
    return head.rstrip("/") or head[:1]

def _is_absolute(path):
    has_drive = len(path) > 2 and path[1] == ":"
    return path.startswith("/") or has_drive

def _join(path, *others):
    for other in others:
        if _is_absolute(other):
            path = other
        else:
            path += other if path[-1:] in ("", "/") else "/" + other
    return path

def _split(path):
    """Returns the leading slashes that count, and the segments with `.` and `..` resolved."""
    slashes = len(path) - len(path.lstrip("/"))

    # POSIX gives exactly two leading slashes a meaning of their own.
    root = "/" * (slashes if slashes <= 2 else 1)
    segments = []
    for segment in path.split("/"):
        if segment == ".." and segments and segments[-1] != "..":
            segments.pop()
        elif segment not in ("", ".") and not (segment == ".." and root):
            segments.append(segment)
    return root, segments

def _normalize(path):
    root, segments = _split(path)
    return root + "/".join(segments) or "."

def _is_normalized(str, look_for_same_level_references = True):
    segments = str.split("/")
    return ".." not in segments and not (look_for_same_level_references and "." in segments)

def _below(path, start):
    """Returns the segments of `path` under `start`, or None if it lies elsewhere."""
    root, segments = _split(path)
    start_root, start_segments = _split(start)
    depth = len(start_segments)
    if bool(root) != bool(start_root) or segments[:depth] != start_segments:
        return None
    return segments[depth:]

def _relativize(path, start):
    rest = _below(path, start)
    if rest == None:
        fail("the path `%s` is not under `%s`" % (path, start))

    # Rules depend on a path relative to itself being that path.
    return "/".join(rest or _split(path)[1]) or "."

def _split_extension(p):
    name = _basename(p)
    dot = name.rfind(".")
    if dot <= 0:
        return p, ""
    return p[:dot - len(name)], name[dot:]

def _replace_extension(p, new_extension):
    return _split_extension(p)[0] + new_extension

def _starts_with(path_a, path_b):
    return not path_b or (_normalize(path_a) + "/").startswith(_normalize(path_b).rstrip("/") + "/")

paths = struct(
    basename = _basename,
    dirname = _dirname,
    is_absolute = _is_absolute,
    is_normalized = _is_normalized,
    join = _join,
    normalize = _normalize,
    relativize = _relativize,
    replace_extension = _replace_extension,
    split_extension = _split_extension,
    starts_with = _starts_with,
)
