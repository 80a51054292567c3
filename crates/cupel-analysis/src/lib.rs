//! Configurations, select, toolchains, aspects and rule contexts.
