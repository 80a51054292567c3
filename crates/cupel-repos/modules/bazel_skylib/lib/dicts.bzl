"""Functions on dictionaries. Each returns a new one."""

def _add(*dictionaries, **kwargs):
    return {key: value for part in dictionaries + (kwargs,) for key, value in part.items()}

def _omit(dictionary, keys):
    rest = dict(dictionary)
    for key in keys:
        rest.pop(key, None)
    return rest

def _pick(dictionary, keys):
    return {key: dictionary[key] for key in keys if key in dictionary}

dicts = struct(add = _add, omit = _omit, pick = _pick)
