"""A flag of our own, so that this module depends on no other."""

def _string_flag(ctx):
    return [config_common.FeatureFlagInfo(value = ctx.build_setting_value)]

string_flag = rule(_string_flag, build_setting = config.string(flag = True))
