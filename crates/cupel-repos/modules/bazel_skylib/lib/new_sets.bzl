"""Sets of hashable values, kept in the order of insertion."""

def _make(elements = None):
    # Code in the wild reaches into `_values`, so the field has that name.
    return struct(_values = {element: None for element in elements or []})

def _to_list(s):
    return list(s._values)

def _copy(s):
    return _make(s._values)

def _insert(s, e):
    s._values[e] = None
    return s

def _remove(s, e):
    s._values.pop(e)
    return s

def _contains(a, e):
    return e in a._values

def _length(s):
    return len(s._values)

def _union(*args):
    return _make([element for s in args for element in s._values])

def _intersection(a, b):
    return _make([element for element in a._values if element in b._values])

def _difference(a, b):
    return _make([element for element in a._values if element not in b._values])

def _is_equal(a, b):
    return a._values == b._values

def _is_subset(a, b):
    return not _difference(a, b)._values

def _disjoint(a, b):
    return not _intersection(a, b)._values

def _repr(s):
    return repr(_to_list(s))

sets = struct(
    contains = _contains,
    copy = _copy,
    difference = _difference,
    disjoint = _disjoint,
    insert = _insert,
    intersection = _intersection,
    is_equal = _is_equal,
    is_subset = _is_subset,
    length = _length,
    make = _make,
    remove = _remove,
    repr = _repr,
    str = _repr,
    to_list = _to_list,
    union = _union,
)
