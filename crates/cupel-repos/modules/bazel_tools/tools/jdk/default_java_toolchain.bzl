"""Lets a package that describes a Java toolchain beside its C++ targets load."""

load("//tools/private:placeholders.bzl", "refused")

BASE_JDK9_JVM_OPTS = []
DEFAULT_JAVACOPTS = []
JDK9_JVM_OPTS = []

DEFAULT_TOOLCHAIN_CONFIGURATION = {}
NONPREBUILT_TOOLCHAIN_CONFIGURATION = {}
PREBUILT_TOOLCHAIN_CONFIGURATION = {}
VANILLA_TOOLCHAIN_CONFIGURATION = {}

def default_java_toolchain(name, toolchain_definition = True, **attrs):
    refused(name, "Cupel does not build Java", **attrs)
    if toolchain_definition:
        native.toolchain(name = name + "_definition", toolchain = name, toolchain_type = Label(":toolchain_type"))
