"""Functions on sequences."""

def _after_each(separator, iterable):
    return [value for item in iterable for value in (item, separator)]

def _before_each(separator, iterable):
    return [value for item in iterable for value in (separator, item)]

def _uniq(iterable):
    return list({item: None for item in iterable})

collections = struct(after_each = _after_each, before_each = _before_each, uniq = _uniq)
