//! Building for other targets.
