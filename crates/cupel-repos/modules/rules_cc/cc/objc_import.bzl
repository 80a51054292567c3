"""The built-in rule `objc_import`."""

objc_import = native.objc_import
