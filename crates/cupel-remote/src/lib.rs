//! The client of remote caches and executors: version 2 of the Remote Execution API, Bazel's HTTP layout, and
//! `--disk_cache`. Nothing that a server says is believed before it is checked.

mod blobs;
mod client;
mod config;
mod disk;
mod grpc;
mod http;
mod messages;
mod patience;
mod results;
mod store;
mod trouble;
mod uploads;

pub use client::Connection;
pub use config::{Address, Config, Credentials, DiskCache, Tls};
