"""The built-in rule `objc_library`."""

objc_library = native.objc_library
