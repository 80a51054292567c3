//! Getting bytes and laying them out: downloads, archives and patches. Nothing here is memoised.

pub mod archive;
pub mod checksum;
pub mod confined;
pub mod download;
mod forward;
pub mod helper;
pub mod http;
mod netrc;
pub mod patch;
pub mod rewrite;
pub mod secrets;
