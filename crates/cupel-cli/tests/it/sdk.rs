//! `local_sdk`.
