"""Quoting for the shell."""

def _quote(s):
    return "'%s'" % "'\\''".join(s.split("'"))

def _array_literal(iterable):
    return "(%s)" % " ".join([_quote(str(item)) for item in iterable])

shell = struct(array_literal = _array_literal, quote = _quote)
