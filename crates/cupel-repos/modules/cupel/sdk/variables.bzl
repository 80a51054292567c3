"""`$NAME`, `${NAME}` and `${NAME:-DEFAULT}` in the attributes of `local_sdk`."""

def _name_length(text):
    for at, character in enumerate(text.elems()):
        if not character.isalnum() and character != "_":
            return at
    return len(text)

def expand(ctx, template):
    """Gives the `text`, the `names` of its variables, and those that are `unset`. An empty variable is unset."""
    text, names, unset = "", [], []
    for index, between in enumerate(template.split("$$")):
        pieces = between.split("$")
        text += ("$" if index else "") + pieces[0]
        for piece in pieces[1:]:
            if piece.startswith("{") and "}" in piece:
                inside, _, rest = piece[1:].partition("}")
                name, has_default, default = inside.partition(":-")
            else:
                name, rest, has_default, default = piece[:_name_length(piece)], piece[_name_length(piece):], "", ""
            if not name or _name_length(name) != len(name):
                fail("cannot expand `%s`: write `$NAME`, `${NAME}`, `${NAME:-DEFAULT}` or `$$`" % template)
            value = (ctx.getenv(name) or "").strip()
            if value or not has_default:
                names.append(name)
            if not value and not has_default:
                unset.append(name)
            text += (value or default) + rest
    return struct(text = text, names = names, unset = unset)
