"""Conditions made of other conditions."""

_DEFAULT = "//conditions:default"

def _with_or_dict(input_dict):
    """Returns the dictionary with an entry for each member of each tuple key."""
    branches = {}
    for keys, value in input_dict.items():
        for key in keys if type(keys) == "tuple" else [keys]:
            if key in branches:
                fail("the condition `%s` appears more than once" % key)
            branches[key] = value
    return branches

def _with_or(input_dict, no_match_error = ""):
    return select(_with_or_dict(input_dict), no_match_error = no_match_error)

def _config_setting_group(name, match_any = [], match_all = [], visibility = None):
    """Declares a condition that holds when any, or all, of the given ones do."""
    if bool(match_any) == bool(match_all):
        fail("`%s` needs exactly one of `match_any` and `match_all`" % name)
    members = match_any or match_all
    if len({member: None for member in members}) < len(members):
        fail("`%s` names a condition more than once" % name)
    members = [Label("//lib/private:always") if member == _DEFAULT else member for member in members]

    # A chain of aliases. Each stands for its own member if that settles the answer, else for the next link.
    links = [name] + ["%s_%d" % (name, i) for i in range(2, len(members))]
    successors = [":" + link for link in links[1:]] + members[-1:]
    for link, member, successor in zip(links, members, successors):
        matched, unmatched = (member, successor) if match_any else (successor, member)
        native.alias(
            name = link,
            actual = select({member: matched, _DEFAULT: unmatched}) if len(members) > 1 else member,
            visibility = visibility if link == name else ["//visibility:private"],
        )

selects = struct(
    config_setting_group = _config_setting_group,
    with_or = _with_or,
    with_or_dict = _with_or_dict,
)
