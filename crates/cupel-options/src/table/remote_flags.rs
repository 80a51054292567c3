//! The flags of remote caches and executors. Every command takes them, since rc files give them under `common`.

use super::{Section, check};
use crate::flag::Flag;
use crate::flag::Kind::*;
use crate::syntax;

pub const REMOTE: &str = "Remote caches and executors";

fn duration(text: &str) -> cupel_base::Result<()> {
    syntax::parse_duration(text).map(drop)
}

// Addresses and headers have no check here, whose message would quote their secrets.
#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: REMOTE, flags: &[
        Flag::new("remote_cache", Text, "", "Share results through this server: grpcs://, grpc://, https://, http:// or unix:").formerly("remote_http_cache").everywhere(),
        Flag::new("remote_executor", Text, "", "Run actions and tests on this server's workers").everywhere(),
        Flag::new("disk_cache", Text, "", "Share results through this folder").everywhere(),
        Flag::new("remote_instance_name", Text, "", "The part of a gRPC server to use").everywhere(),
        Flag::new("remote_accept_cached", Bool, "true", "Take results from the remote cache").everywhere(),
        Flag::new("remote_upload_local_results", Bool, "true", "Give the remote cache what ran here").everywhere(),
        Flag::new("remote_local_fallback", Bool, "false", "Run here what the executor cannot").everywhere(),
        Flag::new("remote_download_outputs", Choice(&["all", "toplevel", "minimal"]), "toplevel", "Which remote outputs to download").formerly("experimental_remote_download_outputs").everywhere(),
        Flag::new("remote_download_all", Expansion(&["--remote_download_outputs=all"]), "", "Download every output").everywhere(),
        Flag::new("remote_download_toplevel", Expansion(&["--remote_download_outputs=toplevel"]), "", "Download those of the named targets").everywhere(),
        Flag::new("remote_download_minimal", Expansion(&["--remote_download_outputs=minimal"]), "", "Download only what local actions read").everywhere(),
        Flag::new("remote_download_regex", Repeated, "", "Also download the outputs whose whole path matches").formerly("experimental_remote_download_regex").everywhere(),
        Flag::new("remote_bytestream_uri_prefix", Text, "", "The HOST/INSTANCE by which build events name outputs that stay remote").everywhere(),
        Flag::new("remote_default_exec_properties", Repeated, "", "For a platform without `exec_properties`: NAME=VALUE").checked(check::assignment).everywhere(),
        Flag::new("remote_header", Repeated, "", "Send this with each request: NAME=VALUE").everywhere(),
        Flag::new("remote_cache_header", Repeated, "", "The same, for the cache alone").everywhere(),
        Flag::new("remote_exec_header", Repeated, "", "The same, for the executor alone").everywhere(),
        Flag::new("tls_certificate", Text, "", "Trust the authorities in this PEM file, not the machine's").everywhere(),
        Flag::new("tls_client_certificate", Text, "", "Show the server the certificate in this PEM file").everywhere(),
        Flag::new("tls_client_key", Text, "", "The PEM file with that certificate's key").everywhere(),
        Flag::new("tls_authority_override", Text, "", "The name to expect in a gRPC server's certificate").everywhere(),
        Flag::new("remote_timeout", Text, "60s", "How long a server may take to answer").checked(duration).everywhere(),
        Flag::new("remote_retries", Int, "5", "How often to repeat a request after a passing fault").everywhere(),
        Flag::new("remote_retry_max_delay", Text, "5s", "The longest pause between those").checked(duration).everywhere(),
        Flag::new("remote_cache_compression", Bool, "false", "Compress blobs with zstd, if the gRPC server can").formerly("experimental_remote_cache_compression").everywhere(),
        Flag::new("remote_max_connections", Int, "100", "How many connections a gRPC server gets at most; 0 for any number").everywhere(),
        Flag::new("remote_execution_priority", Int, "0", "A priority for the executor's queue").everywhere(),
        Flag::new("remote_result_cache_priority", Int, "0", "A priority for keeping results in the remote cache").everywhere(),
        Flag::new("experimental_disk_cache_gc_max_size", Text, "0", "Trim `--disk_cache` to this size; 0 for none").checked(|text| syntax::parse_size(text).map(drop)).everywhere(),
        Flag::new("experimental_disk_cache_gc_max_age", Text, "0", "Remove from it what was unused for so long; 0 for never").checked(duration).everywhere(),
    ]},
    Section { title: "Credentials", flags: &[
        Flag::new("credential_helper", Repeated, "", "Ask this program for the headers of servers and downloads: [HOST=]PATH").formerly("experimental_credential_helper").everywhere(),
        Flag::new("credential_helper_timeout", Text, "10s", "How long it may take").checked(duration).everywhere(),
        Flag::new("credential_helper_cache_duration", Text, "30m", "How long its answer holds, unless that says").checked(duration).everywhere(),
    ]},
];
