"""An aid for leaving Python 2, which older releases of `rules_python` load."""

def _find_requirements(_target, _ctx):
    fail("`find_requirements` looks for code that needs Python 2, which Cupel does not support")

find_requirements = aspect(_find_requirements)
