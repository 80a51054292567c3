"""A set-up call of older WORKSPACE files."""

def pip_install_dependencies():
    """Nothing is installed, so no installer is needed."""
