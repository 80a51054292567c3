"""Functions on structs."""

def _to_dict(s):
    return {field: getattr(s, field) for field in dir(s) if field not in ("to_json", "to_proto")}

structs = struct(to_dict = _to_dict)
